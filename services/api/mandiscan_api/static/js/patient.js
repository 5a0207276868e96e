// The fields for what the verdict and the reports need to know of a patient.

import { decimal, field, select } from "./controls.js";
import { h } from "./dom.js";
import { personName, SEXES } from "./format.js";

const UNKNOWN = ["", "Not known"];

export function patientFields(patient = {}, { identity = true } = {}) {
  const { name, id, age, sex, weight_kg, antiresorptive } = patient;
  const text = (option, value, placeholder) =>
    h("input", { name: option, value, placeholder, maxlength: 64 });
  return h(
    "div.fields",
    identity && field("Name", text("patient_name", personName(name ?? ""), "Family, Given")),
    identity && field("Patient ID", text("patient_id", id)),
    field("Age in years", decimal("age", age)),
    field("Sex", select("sex", [UNKNOWN, ...Object.entries(SEXES)], sex)),
    field("Weight in kg", decimal("weight_kg", weight_kg)),
    field(
      "On antiresorptives",
      select("antiresorptive", [UNKNOWN, ["true", "Yes"], ["false", "No"]], String(antiresorptive)),
    ),
  );
}

/** The fields that differ from `before`, as options. A name is written as DICOM does: Family^Given. */
export function patientOptions(entered, before = {}) {
  const changed = Object.entries(entered).filter(([option, value]) => value !== (before[option] ?? null));
  const options = Object.fromEntries(changed);
  options.patient_name &&= options.patient_name.replace(/\s*,\s*/, "^");
  return options;
}
