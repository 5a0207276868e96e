// Values as people read them.

export const mm = (value, digits = 2) => `${value.toFixed(digits)} mm`;
export const interval = ([low, high]) => `${low.toFixed(2)} to ${mm(high)}`;
export const count = (number, noun, plural = `${noun}s`) =>
  `${number.toLocaleString()} ${number === 1 ? noun : plural}`;
export const percent = (share) => `${Math.round(share * 100)}%`;
// With its sign, and never rounded: -2.46 is not osteoporosis.
export const tScore = (value) => `${value < 0 ? "−" : value > 0 ? "+" : ""}${Math.abs(value)}`;
export const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const joined = (...parts) => parts.filter(Boolean).join(" · ");

// The month is a word, since 03/04 is March in one clinic and April in the next.
export const day = (date) => new Date(`${date}T00:00`).toLocaleDateString([], { dateStyle: "medium" });
export const month = (name, style = { month: "long", year: "numeric" }) =>
  new Date(`${name}-01T00:00`).toLocaleDateString([], style);
export const moment = (time) =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/** A study with no date of its own has the day that it arrived. */
export const studyDate = ({ study, created_at }) => new Date(study.date ? `${study.date}T00:00` : created_at);
export const studyDay = (analysis) => studyDate(analysis).toLocaleDateString([], { dateStyle: "medium" });

/** DICOM's Family^Given^Middle, in each of the scripts that it separates with "=". */
export function personName(name) {
  const scripts = name.split("=").map((script) => {
    const [family, ...given] = script.split("^");
    return [family, given.join(" ").trim()].filter(Boolean).join(", ");
  });
  return joined(...scripts);
}

export const studyTitle = ({ patient, file_name }) =>
  personName(patient.name ?? "") || patient.id || file_name || "Unnamed study";

/** Who signed or recorded something. For a key with no name, the service gives the key's id. */
export const signer = (name) => (/^[0-9a-f]{12}$/.test(name) ? "an unnamed user" : name);

export const SEXES = { F: "Female", M: "Male", O: "Other" };
export const KINDS = { panoramic: "Panoramic", cbct: "CBCT" };

export const patientLine = ({ name, id, sex, age }) =>
  joined(name && id && `ID ${id}`, SEXES[sex], age != null && `${Math.floor(age)} years`);

export const isEstimated = ({ source }) => source === "anatomy" || source === "assumed_magnification";

export const SOURCES = {
  rest: "Uploaded",
  stow: "From the PACS",
  cstore: "From the PACS",
  archive: "From the archive",
  rerun: "Analysed again",
};
