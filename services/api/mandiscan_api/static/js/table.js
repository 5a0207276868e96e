// A table from its columns: { title, cell(item), look }.

import { h } from "./dom.js";

export function table(columns, items, rowAttributes = () => ({})) {
  const heading = ({ title, look, unseen }) =>
    h("th", { scope: "col", class: look }, h("span", { class: unseen && "unseen" }, title));
  const row = (item) =>
    h(
      "tr",
      rowAttributes(item),
      columns.map(({ cell, look }) => h("td", { class: look }, cell(item))),
    );
  return h("table", h("thead", h("tr", columns.map(heading))), h("tbody", items.map(row)));
}
