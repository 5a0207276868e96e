// A case as a row of a list.

import { h } from "../dom.js";
import {
  day,
  isEstimated,
  joined,
  KINDS,
  mm,
  moment,
  patientLine,
  signer,
  SOURCES,
  studyDay,
  studyTitle,
} from "../format.js";
import { icon } from "../icons.js";
import { badge, followUpWords, onlyRiskAdvisesDxa } from "../outcomes.js";
import { inPageWords } from "../wording.js";

const warning = (text) => h("small.urgent", icon("alert"), text);

function standing({ review, follow_up, result }) {
  const waits = !follow_up && review?.decision === "confirmed" && result?.diagnosis.refer;
  const words = joined(
    review && `${review.decision === "confirmed" ? "Confirmed" : "Rejected"} by ${signer(review.reviewer)}`,
    waits && "Not yet referred",
  );
  return [
    words && h("small", words),
    follow_up &&
      (follow_up.overdue ? warning(followUpWords(follow_up)) : h("small", followUpWords(follow_up))),
  ];
}

function resultCell(item) {
  const { result, error, conflicts } = item;
  return [
    badge(item),
    error && h("small.reason", inPageWords(error).split(/(?<=\.) /)[0]),
    onlyRiskAdvisesDxa(result) && h("small", "DXA advised on clinical risk"),
    conflicts.length > 0 && warning("Also under another patient"),
    standing(item),
  ];
}

export const COLUMNS = [
  {
    title: "Patient",
    cell: (item) => [
      h("a", { href: `#analysis=${item.id}` }, studyTitle(item)),
      h("small", patientLine(item.patient)),
      h("small.narrow-only", studyDay(item)),
    ],
  },
  {
    title: "Study",
    look: "roomy-only",
    cell: ({ result, study, created_at }) => [
      KINDS[result?.kind] ?? "–",
      h("small", study.date ? day(study.date) : h("span.unless-wide", studyDay({ study, created_at }))),
    ],
  },
  {
    title: "Received",
    look: "wide-only",
    cell: ({ created_at, source }) => [moment(created_at), h("small", SOURCES[source])],
  },
  {
    title: "Width",
    look: "number roomy-only",
    cell: ({ result }) =>
      result?.mcw ? [mm(result.mcw.mm), h("small", isEstimated(result.scale) && "Scale estimated")] : "–",
  },
  { title: "Result", cell: resultCell },
  { title: "Open", unseen: true, look: "roomy-only", cell: () => icon("forward") },
];
