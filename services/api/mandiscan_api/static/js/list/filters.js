// The fields that narrow a list or the figures. Each shows, and changes, one entry of `search`.

import { select, values } from "../controls.js";
import { h } from "../dom.js";
import { KINDS } from "../format.js";
import { icon } from "../icons.js";

const TYPING_MS = 200;

export const patientFilter = ({ q }) =>
  h(
    "label.search",
    icon("search"),
    h("input", {
      name: "q",
      value: q,
      type: "search",
      maxlength: 64,
      placeholder: "Search by patient name or ID",
      "aria-label": "Search by patient",
    }),
  );

export const dateFilters = (search) =>
  Object.entries({ date_from: "From", date_to: "To" }).map(([name, label]) =>
    h(
      "label",
      h("span.muted", label),
      h("input", { name, value: search[name], type: "date", max: "9999-12-31" }),
    ),
  );

/** `items` are those of `GET units/names`. */
export function sourceFilters(search, { items }) {
  const choice = (name, label, choices) =>
    Object.assign(select(name, choices, search[name]), { ariaLabel: label });
  return [
    choice("kind", "Kind of study", [["", "Both kinds"], ...Object.entries(KINDS)]),
    choice("unit", "X-ray unit", [["", "All units"], ...items.map(({ id, name }) => [id, name])]),
  ];
}

/** `onChange` is told how long to wait for more typing. */
export function filterForm(search, onChange, ...fields) {
  function oninput({ target }) {
    Object.assign(search, values(form));
    onChange(target.matches("input") ? TYPING_MS : 0);
  }
  const attributes = {
    role: "search",
    autocomplete: "off",
    oninput,
    onsubmit: (event) => event.preventDefault(),
  };
  const form = h("form.filters", attributes, fields);
  return form;
}

/** With the time zone, a date filter means the days that the rows show. */
export const queryOf = (search) => ({
  ...search,
  time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone,
});
