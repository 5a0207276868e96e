// The cases by what they wait for.

import { button, empty, toggle } from "../controls.js";
import { fill, h } from "../dom.js";
import { dateFilters, filterForm, patientFilter, queryOf, sourceFilters } from "../list/filters.js";
import { listing } from "../list/listing.js";
import { placeIn } from "../list/place.js";
import { shortcutsButton, withKey } from "../shortcuts.js";
import { prefetch } from "../study/prefetch.js";

// Each stage's name, and what to say when it is empty.
const STAGES = {
  to_review: [
    "To review",
    "Nothing to review",
    "New results wait here until someone confirms or rejects them.",
  ],
  inconclusive: [
    "Inconclusive",
    "No inconclusive result",
    "A scale or a mended margin settles most of them.",
  ],
  referred: [
    "Referred and waiting",
    "Nobody is waiting",
    "A confirmed referral stays here until its outcome is recorded.",
  ],
  not_measured: ["Not measured", "Nothing was refused", "Images that gave no result wait here."],
  done: ["Done", "Nothing is done yet", "Cases come here when they need nothing more."],
};

export async function worklist(context) {
  const { api, me, show, open } = context;
  const place = placeIn(me, "#worklist", "worklist", { stage: "to_review" });
  const { search } = place;
  const counters = Object.fromEntries([...Object.keys(STAGES), "overdue"].map((name) => [name, h("span")]));
  const start = withKey(
    "J",
    button("Open the first", () => open(place.items[0]), { look: "primary" }),
  );

  function onAnswer({ counts, items }) {
    for (const stage of Object.keys(STAGES)) fill(counters[stage], counts[stage].toLocaleString());
    fill(
      counters.overdue,
      counts.overdue > 0 && h("span.badge.refer", `${counts.overdue.toLocaleString()} overdue`),
    );
    start.disabled = !items.length;
    if (items[0]?.id !== place.items[0]?.id) prefetch(api, items[0]);
  }
  const list = listing(context, "worklist", place, {
    onAnswer,
    empty: () =>
      Object.entries(search).some(([name, value]) => value && name !== "stage")
        ? empty("search", "No case matches", "Clear a filter, or look under another heading.")
        : empty("check", ...STAGES[search.stage].slice(1)),
  });

  function choose(stage) {
    search.stage = stage;
    if (search.overdue) overdue.click();
    overdue.hidden = stage !== "referred";
    list.searchAnew();
  }
  const tab = ([stage, [name]]) =>
    h(
      "label",
      h("input", {
        type: "radio",
        name: "stage",
        checked: stage === search.stage,
        onchange: () => choose(stage),
      }),
      h("span", name),
      h("strong", counters[stage]),
      stage === "referred" && counters.overdue,
    );
  function onlyOverdue(pressed) {
    search.overdue = pressed;
    list.searchAnew();
  }
  const overdue = toggle("Overdue only", Boolean(search.overdue), onlyOverdue, { icon: "clock" });
  overdue.hidden = search.stage !== "referred";

  const sources = h("div.contents");
  const save = () => api.download("worklist.csv", "worklist.csv", queryOf(search));
  show(
    h(
      "div.heading",
      h("div.words", h("h1", "Worklist")),
      h("div.row", shortcutsButton(), button("Export as CSV", save, { icon: "download" }), start),
    ),
    h(
      "div.stages",
      { role: "radiogroup", "aria-label": "What the cases wait for" },
      Object.entries(STAGES).map(tab),
    ),
    h(
      "section.card.listing",
      filterForm(search, list.searchAnew, patientFilter(search), sources, dateFilters(search), overdue),
      list.elements,
    ),
  );
  await list.refresh();
  fill(sources, sourceFilters(search, await api.get("units/names")));
}
