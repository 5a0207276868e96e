// The cards that both kinds of result have.

import { button, card, facts, values } from "../controls.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { capital, joined, moment, SOURCES } from "../format.js";
import { icon } from "../icons.js";
import { outcome } from "../outcomes.js";
import { patientFields, patientOptions } from "../patient.js";
import { download } from "./heading.js";
import { technicalRows } from "./measurements.js";

export function verdictCard(analysis) {
  const { tone, icon: glyph, verdict, next_step } = outcome(analysis);
  const { diagnosis, wordings, clinical_risk } = analysis.result;
  const risk =
    wordings.clinical_risk &&
    h(
      `aside.risk${clinical_risk.dxa_advised ? ".advised" : ""}`,
      h("h3", "Clinical risk"),
      h("p", wordings.clinical_risk),
    );
  return h(
    `section.card.verdict.${tone}`,
    h("header", icon(glyph), h("h2", verdict)),
    h("div", h("p.lead", next_step), h("p.muted", diagnosis.summary)),
    risk,
  );
}

export const cautionsCard = ({ warnings }) =>
  warnings.length &&
  card(
    "Notes",
    null,
    h(
      "ul.cautions",
      warnings.map(({ detail }) => h("li", icon("info"), h("p", detail))),
    ),
  );

function editPatient({ analysis, reanalyse }) {
  // A DICOM study's identity is corrected at its source, or its reports would be filed under another patient.
  const form = h("form", patientFields(analysis.patient, { identity: !analysis.study.uid }));
  const before = values(form);
  return ask({
    title: "Patient details",
    content: [
      h(
        "p.muted",
        "Age, sex and medication bear on the verdict, and weight on the clinical risk. The measurements are judged again, and this result is kept.",
      ),
      ...form.children,
    ],
    action: "Analyse again",
    onSubmit: (entered) => reanalyse(patientOptions(entered, before)),
  });
}

export function aboutCard(subject) {
  const { study, result, created_at, source, file_name, reference, deliveries } = subject.analysis;
  const { scale, model, made_by } = result.wordings;
  const file = (label, name) =>
    button(label, () => download(subject, name), { look: "link", icon: "download" });
  return h(
    "section.card",
    h(
      "header",
      h("h2", "Details"),
      subject.reanalyse && button("Edit patient", () => editPatient(subject), { look: "link" }),
    ),
    facts([
      [SOURCES[source], moment(created_at)],
      ["File", file_name],
      ["Unit", study.unit?.name],
      ["Description", study.description],
      ["Accession number", study.accession_number],
      ["Reference", reference],
      ...deliveries.map(({ destination, state, error }) => [
        `Report to ${destination}`,
        joined(capital(state), error),
      ]),
    ]),
    h(
      "details",
      h("summary", "Scale, model and statistics"),
      facts([["Scale", scale], ["Model", model], ...technicalRows(result), ["Made by", made_by]]),
    ),
    h(
      "div.samples",
      file("Overlay", "overlay.png"),
      result.kind === "cbct" && file("Line table", "lines.csv"),
    ),
  );
}
