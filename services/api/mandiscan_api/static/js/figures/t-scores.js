// Importing T-scores from a table. The user sees what would happen before anything is recorded.

import { checkbox, field, note, select, toast } from "../controls.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { count } from "../format.js";

const DATE_ORDERS = [
  ["", "Tell from the table"],
  ["dmy", "Day first: 3 April"],
  ["mdy", "Month first: 4 March"],
];
const COLUMNS = {
  patient_id: "patient ID",
  t_score: "T-score",
  dxa_date: "date of the DXA",
  birth_date: "date of birth",
};
const REASONS = { has_t_score: "The case has another DXA result already. Tick “Replace” to overwrite it." };
const ROWS_NAMED = 200; // for each reason

function leftOutList(rows) {
  const named = ({ row, patient_id }) => `row ${row}${patient_id ? ` (${patient_id})` : ""}`;
  const entry = ([reason, ofReason]) => [
    h("dt", `${count(ofReason.length, "row")}: ${reason}`),
    h("dd", ofReason.slice(0, ROWS_NAMED).map(named).join(", "), ofReason.length > ROWS_NAMED && " …"),
  ];
  return h(
    "div.left-out",
    h(
      "dl",
      { tabindex: 0 },
      [...Map.groupBy(rows, ({ code, reason }) => REASONS[code] ?? reason)].map(entry),
    ),
  );
}

function preview({ imported, unchanged, columns, left_out }) {
  const read = Object.entries(columns).map(
    ([name, heading]) => `“${heading}” as the ${COLUMNS[name] ?? name.replaceAll("_", " ")}`,
  );
  return [
    h(
      "p.lead",
      `${count(imported, "T-score")} will be recorded.`,
      unchanged > 0 && ` ${count(unchanged, "row")} changed nothing.`,
    ),
    h("p.muted", `Read ${read.join(", ")}.`),
    left_out.length > 0 && [
      note("unsure", "alert", `${count(left_out.length, "row")} will be left out.`),
      leftOutList(left_out),
    ],
  ];
}

/** Resolves with true if T-scores were recorded. */
export async function importTScores(api) {
  const file = h("input", { type: "file", required: true, accept: ".csv,.tsv,.txt,.xlsx" });
  let [send, planned] = [];
  const checked = await ask({
    title: "Import T-scores",
    content: [
      h(
        "p.muted",
        "A CSV or Excel table with the patient ID, the T-score and, if you have it, the date of the DXA. Each T-score goes to the patient's nearest panoramic.",
      ),
      field("Table", file),
      field("A date such as 03/04/2026 is", select("date_order", DATE_ORDERS)),
      checkbox("Replace T-scores that are already recorded", { name: "replace" }),
    ],
    action: "Check the table",
    async onSubmit({ date_order, replace }) {
      send = (dry_run) =>
        api.post("t-scores", file.files[0], { date_order, replace: Boolean(replace), dry_run });
      planned = await send(true);
    },
  });
  if (!checked) return false;
  return ask({
    title: planned.imported ? "Record these T-scores?" : "There is nothing to record",
    content: preview(planned),
    action: planned.imported ? "Record" : "Close",
    onSubmit: async () =>
      planned.imported && toast(`${count((await send(false)).imported, "T-score")} recorded`),
  });
}
