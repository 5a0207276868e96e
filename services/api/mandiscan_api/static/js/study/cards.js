// The cards that both kinds of result have.

import { button, card, facts, note, values } from "../controls.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { joined, moment, SOURCES } from "../format.js";
import { icon } from "../icons.js";
import { isRejected, outcome, stands } from "../outcomes.js";
import { patientFields, patientOptions } from "../patient.js";
import { inPageWords } from "../wording.js";
import { download } from "./heading.js";
import { technicalRows } from "./measurements.js";

export function verdictCard(analysis) {
  const { diagnosis, wordings, clinical_risk } = analysis.result;
  const { tone, icon: glyph, verdict, next_step } = outcome(analysis);
  // What no longer stands keeps its words, but neither its colour nor its advice.
  const fate = stands(analysis) ? "" : isRejected(analysis) ? "Rejected: " : "Not in force: ";
  const risk =
    wordings.clinical_risk &&
    h(
      `aside.risk${clinical_risk.dxa_advised ? ".advised" : ""}`,
      h("h3", "Clinical risk"),
      h("p", wordings.clinical_risk),
    );
  return h(
    `section.card.verdict.${fate ? "quiet" : tone}`,
    h("header", icon(fate ? "cross" : glyph), h("h2", fate, verdict)),
    h(
      "div",
      h("p.lead", fate ? "Make no decision from this result." : next_step),
      h("p.muted", diagnosis.summary),
    ),
    wordings.by_hand && h("aside.risk", h("h3", "Changed by hand"), h("p", wordings.by_hand)),
    risk,
  );
}

// These put the patient in doubt, so they stand above the result.
const OF_IDENTITY = ["header_contradicted", "correction_deleted"];

export const identityNotes = (result) =>
  result?.warnings.map(
    (warning) => OF_IDENTITY.includes(warning.code) && note("unsure", "alert", inPageWords(warning)),
  );

export const cautionList = (warnings) =>
  h(
    "ul.cautions",
    warnings.map((warning) => h("li", icon("info"), h("p", inPageWords(warning)))),
  );

export function cautionsCard(result) {
  const warnings = result.warnings.filter(({ code }) => !OF_IDENTITY.includes(code));
  return warnings.length > 0 && card("Notes", null, cautionList(warnings));
}

// A blank field would let the DICOM header's value stand.
const OF_THE_HEADER = ["age", "sex", "weight_kg"];

function editPatient({ analysis, judgeAgain }) {
  const { patient, study, options } = analysis;
  // A DICOM study's identity is corrected at its source, or its reports would be filed under another patient.
  const identity = !study.uid || options.patient_name || options.patient_id;
  const form = h("form", patientFields(patient, { identity: Boolean(identity) }));
  const before = values(form);
  function onSubmit(entered) {
    const changes = patientOptions(entered, before);
    if (!Object.keys(changes).length) return;
    const cleared = study.modality || study.uid ? OF_THE_HEADER.filter((name) => changes[name] === null) : [];
    const stillUnknown = (options.not_known ?? []).filter((name) => !entered[name]);
    return judgeAgain({
      ...changes,
      ...(cleared.length && { not_known: [...stillUnknown, ...cleared].join(",") }),
    });
  }
  return ask({
    title: "Patient details",
    content: [
      h(
        "p.muted",
        "Age, sex and medication bear on the verdict, and weight on the clinical risk. This result stays in the history.",
      ),
      ...form.children,
      !identity &&
        h(
          "small",
          "The name and ID come from the DICOM file. Correct them in the PACS, and send the image again.",
        ),
    ],
    action: "Analyse again",
    onSubmit,
  });
}

const DELIVERIES = {
  pending: "Being sent",
  delivered: "Delivered",
  failed: "Not delivered",
  cancelled: "Not sent",
};

function workings(subject) {
  const { result } = subject.analysis;
  const { scale, model, made_by } = result.wordings;
  const file = (label, name) =>
    button(label, () => download(subject, name), { look: "link", icon: "download" });
  return [
    h(
      "details",
      h("summary", "Scale, model and statistics"),
      facts([["Scale", scale], ["Model", model], ...technicalRows(result), ["Made by", made_by]]),
    ),
    h(
      "div.samples",
      file("Overlay", "overlay.png"),
      result.kind === "cbct" && [
        file("Line table", "lines.csv"),
        file("Mask, NIfTI", "mask.nii.gz"),
        file("Mask, DICOM", "seg.dcm"),
      ],
    ),
  ];
}

export function aboutCard(subject) {
  const { study, result, created_at, source, file_name, reference, deliveries } = subject.analysis;
  return card(
    "Details",
    subject.judgeAgain && button("Edit patient", () => editPatient(subject), { look: "link" }),
    facts([
      [SOURCES[source], moment(created_at)],
      ["File", file_name],
      ["Unit", study.unit?.name],
      ["Description", study.description],
      ["Accession number", study.accession_number],
      ["Reference", reference],
      ...deliveries.map(({ destination, state, error }) => [
        `Report to ${destination}`,
        joined(DELIVERIES[state], error),
      ]),
    ]),
    result && workings(subject),
  );
}
