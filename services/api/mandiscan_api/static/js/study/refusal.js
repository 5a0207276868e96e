// Why an analysis has no result, and what can be done about it.

import { button } from "../controls.js";
import { h } from "../dom.js";
import { icon } from "../icons.js";
import { radiograph } from "../panoramic/radiograph.js";
import { editScale } from "../panoramic/scale.js";

const OUR_FAULT = ["internal_error", "worker_lost"];
// The jaw was found, so a site placed by hand may still give a width.
const WRONG_SITE = ["cortex_not_found", "site_misplaced"];

function reasonCard(study) {
  const { me, reanalyse } = study;
  const { code, detail } = study.analysis.error;
  const ours = OUR_FAULT.includes(code);
  const remedies = reanalyse && [
    ours && button("Analyse again", () => reanalyse({})),
    code === "implausible_scale" && button("Enter the scale", () => editScale(study), { icon: "ruler" }),
  ];
  return h(
    "section.card.alone",
    { role: "alert" },
    h(
      "div.row",
      h("span.emblem.unsure", icon("alert")),
      h("h2", ours ? "The analysis did not finish" : "This could not be analysed"),
    ),
    h("p.lead", detail),
    h("p.muted", "Nothing was measured, so this says nothing about the patient's bone."),
    me && h("div.row", h("a.button.primary", { href: "#" }, "Back to the studies"), remedies),
    h("small", "Reason code ", h("code", code)),
  );
}

export async function refusal(study) {
  if (!(study.reanalyse && WRONG_SITE.includes(study.analysis.error.code))) return reasonCard(study);
  return h("div.study", h("div.findings", reasonCard(study)), (await radiograph(study)).element);
}
