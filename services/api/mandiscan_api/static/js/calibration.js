// Entering a scale, for one study or for a unit, and saving it.

import { decimal, field, note, segments, toast } from "./controls.js";
import { ask } from "./dialog.js";
import { fill, h } from "./dom.js";
import { count, joined } from "./format.js";
import { may } from "./roles.js";

const WAYS = {
  sheet: {
    label: "From the data sheet",
    fields: ({ pixel_spacing_mm, magnification }, mayStateSize) => [
      field(
        "Detector pixel size (mm)",
        decimal("pixel_spacing_mm", pixel_spacing_mm),
        mayStateSize ? "Such as 0.1. Blank if the DICOM file states it." : "Such as 0.1.",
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

export function calibrationFields(known = {}, mayStateSize = true) {
  const first = known.mm_per_px ? "calibrated" : "sheet";
  const fields = h("div.fields", WAYS[first].fields(known, mayStateSize));
  const labels = Object.fromEntries(Object.entries(WAYS).map(([way, { label }]) => [way, label]));
  const onChange = (way) => fill(fields, WAYS[way].fields(known, mayStateSize));
  return [segments("way", "How the scale is known", labels, first, onChange), fields];
}

// The service checks a scale against the jaw, but a slipped decimal point need not cost an analysis.
const COARSEST_MM = 0.45;

/** The scale in a submitted form. What was not entered is null, which clears an earlier value. */
export function calibration(
  { mm_per_px = null, pixel_spacing_mm = null, magnification = null },
  mayStateSize,
) {
  const size = mm_per_px ?? pixel_spacing_mm;
  if (!size && !magnification) throw new Error("Enter the pixel size or the magnification.");
  if (!size && !mayStateSize)
    throw new Error("Enter the pixel size too: this unit's images do not state it.");
  if (size?.replace(",", ".") > COARSEST_MM)
    throw new Error(
      `No panoramic has pixels of ${size} mm. Most have about 0.1 mm: check the decimal point.`,
    );
  return { mm_per_px, pixel_spacing_mm, magnification };
}

export const NO_SCALE = { mm_per_px: null, pixel_spacing_mm: null, magnification: null, known_length: null };

export const describeCalibration = ({ mm_per_px, pixel_spacing_mm, magnification, known_length }) =>
  joined(
    known_length && `a marked length of ${known_length[4]} mm`,
    mm_per_px && `${mm_per_px} mm per pixel at the patient`,
    pixel_spacing_mm && `${pixel_spacing_mm} mm detector pixels`,
    magnification && `magnification ${magnification}`,
  );

const scopeOf = ({ manufacturer, model, serial_number, size_px, key_id }) => ({
  manufacturer,
  model,
  serial_number,
  size_px,
  key_id,
});
const textOf = (scope) => Object.values(scope).join("\n").toLowerCase();

/** Save a unit's scale, asking before another is replaced, and offer to settle the results that wait for it. */
export async function saveUnit({ api, me }, unit, scale, { editing = false } = {}) {
  const scope = scopeOf(may(me, "saveUnits") ? unit : { ...unit, key_id: me.id });
  const others = editing ? [] : (await api.get("units")).items;
  const old = others.find((other) => textOf(scopeOf(other)) === textOf(scope));
  if (old) {
    const question = `${old.name} has ${describeCalibration(old)}. Replace that with ${describeCalibration(scale)}?`;
    if (!(await ask({ title: "Replace the saved scale?", content: h("p", question), action: "Replace" })))
      return;
  }
  const saved = await api.post("units", { ...scope, ...scale });
  toast("Scale saved under Units");
  if (saved.waiting) await settle(api, saved);
  else if (saved.warning) toast(saved.warning, "alert");
}

export const settle = (api, { id, name, waiting, warning }) =>
  ask({
    title: `Settle ${count(waiting, "waiting result")}?`,
    content: [
      h(
        "p",
        h("strong", name),
        ": results that are inconclusive with an estimated scale, or used an older saved one, are analysed again. The earlier results are kept.",
      ),
      warning && note("unsure", "alert", warning),
    ],
    action: "Settle",
    async onSubmit() {
      const { queued, expired, left } = await api.post(`units/${id}/reanalyses`);
      toast(`Analysing ${count(queued.length, "result")} again`);
      if (expired)
        toast(`The images of ${count(expired, "result")} have been erased. Upload them again.`, "alert");
      if (left) toast(`Settle again for the other ${left}.`, "alert");
    },
  });
