// The audit trail: who saw this patient, what did this person do, and what was refused.

import { button, empty, field, problem, select, values } from "../controls.js";
import { fill, h } from "../dom.js";
import { capital, count, joined } from "../format.js";
import { heading } from "./heading.js";
import { paged } from "./paged.js";

const ACTIONS = [
  ["", "Any"],
  ...["refused", "read", "listed", "submitted", "delivered", "deleted", "signed in"].map((one) => [
    one,
    capital(one),
  ]),
];
const ANALYSIS_IDS = /^[0-9a-f]{32}(,[0-9a-f]{32})*$/;

function subject({ subject, action }) {
  if (!ANALYSIS_IDS.test(subject)) return subject;
  const ids = subject.split(",");
  if (ids.length > 1) return count(ids.length, "result");
  // An id begins with its time, so its end tells it from others.
  const name = `Result …${subject.slice(-8)}`;
  return action === "deleted" ? name : h("a", { href: `#analysis=${subject}` }, name);
}

const what = ({ action, reason, request }) =>
  reason
    ? [h("span.badge.unsure", "Refused"), h("small", joined(capital(reason.replaceAll("_", " ")), request))]
    : capital(action);

const COLUMNS = [
  {
    title: "Time",
    look: "number",
    cell: ({ time }) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" }),
  },
  {
    title: "Who",
    cell: (line) => [
      h("strong", { title: line.actor }, line.actor_name ?? line.actor),
      h("small", line.address),
    ],
  },
  { title: "Action", cell: what },
  { title: "Subject", cell: subject },
];

/** The local midnight that begins a day, or a later one. */
function midnight(day, later = 0) {
  const time = new Date(`${day}T00:00`);
  time.setDate(time.getDate() + later);
  return time.toISOString();
}

export async function audit({ api }) {
  const results = h("div");
  let latest;

  function filters() {
    const { first, last, ...others } = values(form);
    return { ...others, since: first && midnight(first), until: last && midnight(last, 1) };
  }

  async function search(event) {
    event?.preventDefault();
    const wanted = (latest = filters());
    const none = empty(
      "search",
      "No lines match",
      "The lines of an erased patient are found only by the result's id.",
    );
    const page = (cursor) => api.get("audit", { ...wanted, limit: 50, cursor });
    const found = await paged(page, COLUMNS, none).catch((error) => problem(error.message));
    if (wanted === latest) fill(results, found);
  }

  const day = (name) => h("input", { name, type: "date", max: "9999-12-30" });
  const form = h(
    "form.fields.questions",
    { onsubmit: search, autocomplete: "off" },
    field("Patient ID", h("input", { name: "patient_id" })),
    field("Person or key", h("input", { name: "actor" })),
    field("Action", select("action", ACTIONS, "")),
    field("From", day("first")),
    field("To", day("last")),
    h("button.button", "Search"),
  );
  await search();
  return [
    heading(
      "Audit trail",
      "Who did what, and which attempts were refused.",
      button("Export CSV", () => api.download("audit.csv", "audit.csv", filters()), { icon: "download" }),
    ),
    h("section.card.listing", form, results),
  ];
}
