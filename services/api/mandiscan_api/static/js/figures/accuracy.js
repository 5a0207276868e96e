// The verdicts against the DXA results that the clinic has recorded.

import { card, note } from "../controls.js";
import { h } from "../dom.js";
import { percent } from "../format.js";
import { table } from "../table.js";

const SHARES = {
  sensitivity: ["Sensitivity", "Of patients with osteoporosis, those referred"],
  specificity: ["Specificity", "Of patients without it, those not referred"],
  ppv: ["Positive predictive value", "Of those referred, those who have it"],
  npv: ["Negative predictive value", "Of those not referred, those who do not"],
};
const GROUPS = { referred: "Refers", unreferred: "Does not refer", undecided: "No verdict" };

function shareTile([name, meaning], share) {
  return h(
    "div",
    h("dt", name),
    share
      ? h(
          "dd",
          h("strong", percent(share.value)),
          h("span.muted", ` ${share.interval.map(percent).join(" to ")}`),
        )
      : h("dd.muted", "Not known yet"),
    h("dd", h("small", meaning)),
  );
}

export function accuracyCard(accuracy) {
  const number = (title, name) => ({
    title,
    look: "number",
    cell: (group) => accuracy[group][name].toLocaleString(),
  });
  const columns = [
    { title: "Result", cell: (group) => GROUPS[group] },
    number("Patients", "patients"),
    number("With DXA", "examined"),
    number("Osteoporosis", "osteoporosis"),
  ];
  return card(
    "Accuracy in this clinic",
    h("small", "Against DXA, with 95% intervals"),
    note(accuracy.enough ? "quiet" : "unsure", "info", accuracy.statement),
    h(
      "div.accuracy",
      h(
        "dl.tiles",
        Object.entries(SHARES).map(([name, words]) => shareTile(words, accuracy[name])),
      ),
      table(columns, Object.keys(GROUPS)),
    ),
  );
}
