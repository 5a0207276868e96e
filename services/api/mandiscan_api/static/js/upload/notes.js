// What was dropped and has no row in the list of studies. The tab keeps it, so that a reload hides nothing.

import { button, problem } from "../controls.js";
import { fill, h } from "../dom.js";
import { count } from "../format.js";

const NAME = "mandiscan.uploads.v1";
const OPEN_UP_TO = 20; // a disc's viewer has hundreds of files

export const uploads = h("ul.uploads", { "aria-label": "Uploads" });
const notes = new Map(); // by row

function store() {
  if (notes.size) sessionStorage.setItem(NAME, JSON.stringify([...notes.values()]));
  else sessionStorage.removeItem(NAME);
}

/** Say what `row` shows after a reload: { name, failure } or { leftOut }. */
export function remember(row, note) {
  notes.set(row, note);
  store();
}

export function dismiss(row) {
  row.remove();
  notes.delete(row);
  store();
}

/** File names are the patients' too, so they go when their user does. */
export function forgetUploads() {
  uploads.dispatchEvent(new Event("forgotten"));
  notes.clear();
  fill(uploads);
  store();
}

function leftOutList(leftOut) {
  const byReason = Map.groupBy(leftOut, ({ detail }) => detail);
  return h(
    "details.left-out",
    { open: leftOut.length <= OPEN_UP_TO },
    h("summary", `${count(leftOut.length, "file")} left out`),
    h(
      "dl",
      [...byReason].map(([detail, files]) => [h("dt", detail), files.map(({ path }) => h("dd", path))]),
    ),
  );
}

export function showNote(note) {
  const row = uploads.appendChild(h("li"));
  const close = button("Dismiss", () => dismiss(row));
  if (note.leftOut) fill(row, leftOutList(note.leftOut), close);
  else fill(row, h("div", h("strong", note.name), h("span.muted", "Not sent")), problem(note.failure, close));
  remember(row, note);
}

JSON.parse(sessionStorage.getItem(NAME) ?? "[]").forEach(showNote);
