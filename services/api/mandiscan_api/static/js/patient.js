// The fields for what the verdict and the reports need to know of a patient.

import { decimal, field, select } from "./controls.js";
import { h } from "./dom.js";
import { SEXES } from "./format.js";

const UNKNOWN = ["", "Not known"];

export const patientFields = ({ name, id, age, sex, antiresorptive } = {}) =>
  h(
    "div.fields",
    field("Name", h("input", { name: "patient_name", value: name, maxlength: 64 })),
    field("Patient ID", h("input", { name: "patient_id", value: id, maxlength: 64 })),
    field("Age in years", decimal("age", age)),
    field("Sex", select("sex", [UNKNOWN, ...Object.entries(SEXES)], sex)),
    field(
      "On antiresorptives",
      select("antiresorptive", [UNKNOWN, ["true", "Yes"], ["false", "No"]], String(antiresorptive)),
    ),
  );
