// The form that starts a screening.

import { checkbox, field, select } from "../controls.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { paceField } from "./screening.js";

const SEXES = [
  ["", "Everyone"],
  ["F", "Women"],
  ["M", "Men"],
];

export function askToScreen(api, sourceNames) {
  const sources = sourceNames.map((name) => [name, name]);
  return ask({
    title: "Start a screening",
    content: [
      h(
        "div.fields",
        field("Archive", select("source", sources)),
        paceField(),
        field("Studies from", h("input", { name: "date_from", type: "date" })),
        field("Studies to", h("input", { name: "date_to", type: "date" })),
        field("Youngest age", h("input", { name: "min_age", type: "number", min: 0, max: 150, value: 50 })),
        field("Patients", select("sex", SEXES)),
      ),
      checkbox("Count first, and ask me before anything is fetched", { name: "count_first", checked: true }),
      checkbox("Send the reports to the PACS and the health record", { name: "deliver" }),
      checkbox("Keep a copy of every image, not only those of referrals", { name: "keep_images" }),
    ],
    action: "Start",
    onSubmit: (entered) => api.post("screenings", entered),
  });
}
