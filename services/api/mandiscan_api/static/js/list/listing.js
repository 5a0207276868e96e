// A list of cases that keeps itself up to date, and keeps the user's place in it.

import { hasEnded } from "../api.js";
import { button, problem } from "../controls.js";
import { fill, h } from "../dom.js";
import { stands } from "../outcomes.js";
import { prefetch } from "../study/prefetch.js";
import { table } from "../table.js";
import { COLUMNS } from "./columns.js";
import { queryOf } from "./filters.js";

const PAGE_SIZE = 25;
const [BUSY_MS, IDLE_MS] = [1000, 15000];
const STEPS = { ArrowDown: 1, ArrowUp: -1 };

/** `empty()` is shown in place of no rows, and `onAnswer` sees the first page of each answer. */
export function listing({ api, signal, open, fail }, path, place, { empty, onAnswer }) {
  const [list, message, more] = [h("div"), h("div"), h("div.more")];
  const links = () => [...list.querySelectorAll("tbody a")];
  let [latest, timer, shown] = [0];

  const rowAttributes = (item) => ({
    class: stands(item) && item.result?.diagnosis.refer ? "opens referral" : "opens",
    onpointerdown: ({ pointerType }) => pointerType === "mouse" && prefetch(api, item),
    onclick({ target }) {
      prefetch(api, item);
      if (!target.matches("a")) open(item); // the link may be meant for a new tab
    },
  });
  list.onkeydown = (event) => {
    if (!STEPS[event.key]) return;
    event.preventDefault();
    links()[links().indexOf(event.target) + STEPS[event.key]]?.focus();
  };

  async function load() {
    const answers = [];
    while (answers.length < place.pages && answers.at(-1)?.next !== null)
      answers.push(
        await api.get(path, { ...queryOf(place.search), limit: PAGE_SIZE, cursor: answers.at(-1)?.next }),
      );
    return answers;
  }

  function draw(items, cursor) {
    // Drawing anew would take a screen reader's place from it, so an unchanged list is left alone.
    const rows = items.map((item) => [item.id, item.status, item.review, item.follow_up, item.conflicts]);
    const state = JSON.stringify([place.search, cursor, rows]);
    if (state === shown) return;
    const at = shown ? links().indexOf(document.activeElement) : place.opened;
    const same = items.findIndex(({ case_id }) => case_id === place.items[at]?.case_id);
    fill(list, items.length ? table(COLUMNS, items, rowAttributes) : empty());
    fill(more, cursor && button("Show older studies", () => ((place.pages += 1), refresh())));
    // A case that has left the list leaves its place to the next.
    const link = links()[same < 0 ? Math.min(at, items.length - 1) : same];
    link?.focus({ preventScroll: true });
    if (!shown) link?.scrollIntoView({ block: "center" });
    Object.assign(place, { items, opened: undefined });
    shown = state;
  }

  function refreshIn(wait) {
    clearTimeout(timer);
    timer = setTimeout(() => (document.hidden ? refreshIn(BUSY_MS) : refresh()), wait);
  }

  async function refresh() {
    const turn = ++latest;
    try {
      const answers = await load();
      if (turn !== latest) return;
      const items = answers.flatMap((answer) => answer.items);
      fill(message);
      onAnswer?.(answers[0]);
      draw(items, answers.at(-1).next);
      refreshIn(items.every(hasEnded) ? IDLE_MS : BUSY_MS);
    } catch (error) {
      if (signal.aborted || error.status === 401) return fail(error);
      fill(message, problem(error.message, button("Try again", refresh)));
      refreshIn(IDLE_MS);
    }
  }

  function searchAnew(wait = 0) {
    place.pages = 1;
    latest += 1;
    refreshIn(wait);
  }

  signal.addEventListener("abort", () => clearTimeout(timer));
  return { elements: [message, list, more], refresh, searchAnew };
}
