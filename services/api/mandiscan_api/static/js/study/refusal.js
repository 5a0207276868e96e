// Why an analysis has no result, and what can be done about it.

import { button } from "../controls.js";
import { h } from "../dom.js";
import { icon } from "../icons.js";
import { radiograph } from "../panoramic/radiograph.js";
import { editScale } from "../panoramic/scale.js";
import { inPageWords } from "../wording.js";

const OUR_FAULT = ["internal_error", "worker_lost"];
const NEEDS_SCALE = ["implausible_scale", "scale_unknown"];
// The jaw was found, so a site placed by hand may still give a width.
const WRONG_SITE = ["cortex_not_found", "site_misplaced"];
// A person may see a cortex that the software did not.
const FOR_THE_CALIPER = [
  ...WRONG_SITE,
  "border_not_visible",
  "edit_unusable",
  "image_too_small",
  "not_panoramic",
];
// A radiograph was read, so it can be shown.
const READ = [...NEEDS_SCALE, ...FOR_THE_CALIPER, "image_distorted", "image_turned"];

function reasonCard(study) {
  const { me, place, reanalyse } = study;
  const { error } = study.analysis;
  const ours = OUR_FAULT.includes(error.code);
  const remedies = reanalyse && [
    ours && button("Analyse again", () => reanalyse({})),
    NEEDS_SCALE.includes(error.code) && button("Enter the scale", () => editScale(study), { icon: "ruler" }),
  ];
  return h(
    "section.card.alone",
    { role: "alert" },
    h(
      "div.row",
      h("span.emblem.unsure", icon("alert")),
      h("h2", ours ? "The analysis did not finish" : "This could not be analysed"),
    ),
    h("p.lead", inPageWords(error)),
    h("p.muted", "Nothing was measured, so this says nothing about the patient's bone."),
    me && h("div.row", h("a.button.primary", { href: place.href }, `Back to the ${place.title}`), remedies),
  );
}

export function refusalParts(study) {
  const { error, images_kept, study: about } = study.analysis;
  const shown = images_kept && READ.includes(error.code) && about.modality !== "CT";
  // Some files are refused with these codes before any picture is read.
  const none = (problem) => (problem.status >= 404 && problem.status < 500 ? null : Promise.reject(problem));
  const tools = {
    sites: WRONG_SITE.includes(error.code),
    length: NEEDS_SCALE.includes(error.code),
    caliper: FOR_THE_CALIPER.includes(error.code),
  };
  return {
    findings: reasonCard(study),
    pictures: shown && radiograph(study, tools).then(({ element }) => element, none),
  };
}
