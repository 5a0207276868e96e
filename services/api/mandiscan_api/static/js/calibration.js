// The fields in which a scale is entered, for one study or for a unit.

import { decimal, field } from "./controls.js";
import { fill, h } from "./dom.js";
import { joined } from "./format.js";

const WAYS = {
  sheet: {
    label: "From the data sheet",
    fields: ({ pixel_spacing_mm, magnification }) => [
      field(
        "Detector pixel size (mm)",
        decimal("pixel_spacing_mm", pixel_spacing_mm),
        "Such as 0.1. Blank if the DICOM file states it.",
      ),
      field("Magnification", decimal("magnification", magnification), "Most units: 1.2 to 1.3."),
    ],
  },
  calibrated: {
    label: "Calibrated",
    fields: ({ mm_per_px }) =>
      field(
        "Pixel size at the patient (mm)",
        decimal("mm_per_px", mm_per_px),
        "A known length in the jaw, divided by its length in pixels.",
      ),
  },
};

export function calibrationFields(known = {}) {
  const first = known.mm_per_px ? "calibrated" : "sheet";
  const fields = h("div.fields", WAYS[first].fields(known));
  const choices = Object.entries(WAYS).map(([value, way]) => {
    const onchange = () => fill(fields, way.fields(known));
    return h(
      "label",
      h("input", { type: "radio", name: "way", value, checked: value === first, onchange }),
      way.label,
    );
  });
  return [h("div.segments", { role: "radiogroup", "aria-label": "How the scale is known" }, choices), fields];
}

/** The scale in a submitted form. What was not entered is null, which clears an earlier value. */
export function calibration({ mm_per_px = null, pixel_spacing_mm = null, magnification = null }) {
  if (!(mm_per_px || pixel_spacing_mm || magnification))
    throw new Error("Enter the pixel size or the magnification.");
  return { mm_per_px, pixel_spacing_mm, magnification };
}

export const describeCalibration = ({ mm_per_px, pixel_spacing_mm, magnification }) =>
  joined(
    mm_per_px && `${mm_per_px} mm per pixel at the patient`,
    pixel_spacing_mm && `${pixel_spacing_mm} mm detector pixels`,
    magnification && `magnification ${magnification}`,
  );
