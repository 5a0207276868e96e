// The screenings of the clinic's archives, and for an administrator the archives themselves.

import { screeningCard } from "../archive/screening.js";
import { sourcesCard } from "../archive/sources.js";
import { askToScreen } from "../archive/start.js";
import { button, empty, problem } from "../controls.js";
import { fill, h } from "../dom.js";
import { may } from "../roles.js";

const REFRESH_MS = 1500;

export async function archive(context) {
  const { api, me, show, signal } = context;
  const mayScreen = may(me, "screen");
  const [action, trouble, list, sourcesPlace] = [h("div"), h("div"), h("div.screenings"), h("div")];
  const cards = new Map();
  let sources = {};

  async function refresh() {
    const { items } = await api.get("screenings");
    const shown = items.map((screening) => {
      if (!cards.has(screening.id)) cards.set(screening.id, screeningCard(api, mayScreen));
      return cards.get(screening.id)(screening);
    });
    // Putting the same cards back would take the keyboard's focus from them.
    if (!shown.length) fill(list, noScreenings());
    else if (shown.some((card, at) => list.children[at] !== card) || list.children.length > shown.length)
      fill(list, shown);
  }

  function noScreenings() {
    const next = Object.keys(sources).length ? "Start one above." : "Add the PACS below, then start one.";
    return h(
      "section.card",
      empty("search", "No screenings yet", mayScreen ? next : "An administrator can start one."),
    );
  }

  async function loadSources() {
    sources = await api.get("sources");
    const names = Object.keys(sources);
    const start = async () => (await askToScreen(api, names)) && refresh();
    fill(action, names.length > 0 && button("Start a screening", start, { icon: "plus", look: "primary" }));
    fill(
      sourcesPlace,
      sourcesCard(api, sources, () => loadSources().then(refresh)),
    );
  }

  if (mayScreen) await loadSources();
  await refresh();
  const about =
    "Screen the panoramics and jaw scans that your PACS already holds. Today's studies always go first.";
  show(
    h("div.heading", h("div.words", h("h1", "Archive"), h("p.muted", about)), action),
    trouble,
    list,
    sourcesPlace,
  );

  async function keepFresh() {
    if (signal.aborted) return;
    try {
      if (!document.hidden) await refresh();
      fill(trouble);
    } catch (error) {
      if (error.status === 401) return context.fail(error);
      fill(trouble, problem(error.message));
    }
    setTimeout(keepFresh, REFRESH_MS);
  }
  setTimeout(keepFresh, REFRESH_MS);
}
