// The cards that both kinds of result have.

import { button, card, facts, values } from "../controls.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { capital, joined, moment, SOURCES, unitName } from "../format.js";
import { icon } from "../icons.js";
import { outcome } from "../outcomes.js";
import { patientFields, patientOptions } from "../patient.js";
import { download } from "./heading.js";

export function verdictCard(analysis) {
  const { tone, icon: glyph, title, next } = outcome(analysis);
  const { summary, model } = analysis.result.diagnosis;
  const simulated =
    model.simulated &&
    !summary.includes("simulated") &&
    h("small", "The classifier was trained on simulated jaws only.");
  return h(
    `section.card.verdict.${tone}`,
    h("header", icon(glyph), h("h2", title)),
    h("div", h("p.lead", next), h("p.muted", summary), simulated),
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
        "Age, sex and medication bear on the verdict. The study is analysed again, and this result is kept.",
      ),
      ...form.children,
    ],
    action: "Analyse again",
    onSubmit: (entered) => reanalyse(patientOptions(entered, before)),
  });
}

export function aboutCard(subject) {
  const { study, result, created_at, source, file_name, reference, deliveries } = subject.analysis;
  const { model } = result.diagnosis;
  const file = (label, name) =>
    button(label, () => download(subject, name), { look: "link", icon: "download" });
  const statistics = Object.entries(result.features).map(([name, value]) => [
    capital(name.replaceAll("_", " ")),
    value.toFixed(3),
  ]);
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
      ["Unit", unitName(study)],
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
      facts([
        ["Scale", result.scale.detail],
        ["Model", model.name],
        ["Based on", model.trained_on],
        [
          "Score",
          model.score != null &&
            joined(
              model.score.toFixed(2),
              model.threshold != null && `refers from ${model.threshold.toFixed(2)}`,
            ),
        ],
        ...statistics,
      ]),
    ),
    h(
      "div.samples",
      file("Overlay", "overlay.png"),
      result.kind === "cbct" && file("Line table", "lines.csv"),
    ),
  );
}
