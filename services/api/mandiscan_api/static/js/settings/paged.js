// A table of a list that the service gives in pages.

import { button } from "../controls.js";
import { fill, h } from "../dom.js";
import { table } from "../table.js";

/** `page(cursor)` resolves with { items, next }. */
export async function paged(page, columns, whenEmpty) {
  const holder = h("div");
  const items = [];
  async function more(cursor) {
    const found = await page(cursor);
    items.push(...found.items);
    const next =
      found.next &&
      h(
        "div.more",
        button("Show more", () => more(found.next)),
      );
    return fill(holder, items.length ? table(columns, items) : whenEmpty, next);
  }
  return more();
}
