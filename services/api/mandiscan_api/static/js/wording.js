// The service words some messages for programmers. These are the dentist's words for them.

const FIELDS = {
  age: "the age",
  ca_pem: "the certificate",
  date_from: "the first date",
  date_to: "the last date",
  due_on: "the due date",
  dxa_date: "the date of the DXA",
  known_length: "the marked length",
  mm_per_px: "the pixel size",
  patient_id: "the patient ID",
  patient_name: "the name",
  pixel_spacing_mm: "the pixel size",
  t_score: "the T-score",
  weight_kg: "the weight",
};
const FAULTS = [
  [/^Input should be greater than or equal to/, "It must be at least"],
  [/^Input should be less than or equal to/, "It must be at most"],
  [/^Input should be greater than/, "It must be more than"],
  [/^Input should be a (valid|finite) (number|integer).*/, "It must be a number"],
  [/^(Input should be a valid date|Invalid isoformat).*/, "It must be a date"],
  [/^String should match pattern.*/, "It holds a character that cannot be stored, such as a backslash"],
  [/^(String|Input) should/, "It must"],
  [/^[a-z]/, (first) => first.toUpperCase()],
];
const WHOLE = {
  forbidden: "You may not do this. Ask your administrator.",
  not_ended: "The analysis has not finished yet. Try again in a moment.",
  rate_limited: "Mandiscan is busy. Try again in a moment.",
  unauthorized: "Your key or session is no longer accepted. Sign out, and sign in again.",
};
// Advice on what a program should send. On the page, a button does that.
const FOR_PROGRAMS = /`|\b(mm_per_px|pixel_spacing_mm|known_length|(site|roi)_(right|left))\b/;

// Where a value was sent, and the types of destination, come before the name of its field.
const UNNAMED = ["body", "query", "request", "cstore", "stow", "hl7", "fhir", "webhook"];

// In the faults of a table of T-scores. A table may have these words as its headings, too.
const OF_A_TABLE = [
  [/Give date_order: dmy, or mdy/g, "Choose above whether the day or the month comes first"],
  [/`?\bpatient_id\b`?/g, "Patient ID"],
  [/\bt_score\b/g, "T-score"],
  [/\bdxa_date\b/g, "DXA date"],
  [/\bbirth_date\b/g, "Date of birth"],
];

const reworded = (text, changes) => changes.reduce((said, change) => said.replace(...change), text);

function fault(text) {
  const [, path = "", message] = text.match(/^(?:([\w.]+): )?(.*)/s);
  const name = path.split(".").find((part) => !UNNAMED.includes(part));
  const words = reworded(message, FAULTS);
  return `${name ? `Check ${FIELDS[name] ?? `the ${name.replaceAll("_", " ")}`}. ` : ""}${words}.`;
}

/** Of a problem document, a refusal or a warning. */
export function inPageWords({ code, detail }) {
  if (WHOLE[code]) return WHOLE[code];
  if (code === "not_found") return `${detail} It may have been deleted, or belong to another clinic.`;
  if (code === "cohort_invalid") return reworded(detail, OF_A_TABLE);
  const invalid = code === "invalid_request" || code === "invalid_options";
  const faults = invalid && detail.replace(/\.$/, "").split(/; (?=[\w.]+: )/);
  const sentences = (faults ? faults.map(fault).join(" ") : detail).split(/(?<=\.) /);
  return sentences.filter((sentence) => !FOR_PROGRAMS.test(sentence)).join(" ") || detail.replaceAll("`", "");
}
