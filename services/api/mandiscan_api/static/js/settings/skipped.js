// What a PACS sent that was not analysed.

import { empty } from "../controls.js";
import { h } from "../dom.js";
import { moment } from "../format.js";
import { heading } from "./heading.js";
import { paged } from "./paged.js";

const COLUMNS = [
  { title: "Received", look: "number", cell: (one) => moment(one.time) },
  { title: "Why it was skipped", cell: (one) => [one.detail, h("small.id", one.instance_uid)] },
];

export async function skipped({ api }) {
  const none = empty("check", "Nothing was skipped", "All that a PACS sent lately was analysed.");
  return [
    heading(
      "Skipped instances",
      "The latest 200 that a PACS sent but that were not analysed. Only their UIDs are kept.",
    ),
    h("section.card.listing", await paged(() => api.get("skipped", { limit: 200 }), COLUMNS, none)),
  ];
}
