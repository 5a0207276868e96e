// Lets the dentist give the scale by marking the ends of an object whose length is known.

import { button, decimal, field, values } from "../controls.js";
import { applyScale, savingBox } from "./scale.js";

/** For a DICOM unit a magnification is saved, which stays right in exports with other pixels. */
function forUnit({ mm_per_px, header_spacing_mm, relative_error }) {
  const magnification = Number((header_spacing_mm / mm_per_px).toFixed(3));
  const scale =
    magnification >= 1 && magnification <= 2 ? { magnification, pixel_spacing_mm: null } : { mm_per_px };
  return { ...scale, relative_error };
}

export function lengthTool(study, editor) {
  function begin() {
    // They start in the part of the picture that is on the screen.
    const { element, pointAt } = editor.view();
    const { left, top, width, height } = element.getBoundingClientRect();
    const ends = [0.35, 0.65].map((share) =>
      pointAt({ clientX: left + width / 2, clientY: top + share * height }),
    );
    editor.begin({
      marks: editor.ruler(["Top end", "Bottom end"], ends),
      advice:
        "Zoom in, and drag the markers to the ends of an implant or a ball in the jaw. Upright is best.",
      controls: [field("Its length (mm)", decimal("length_mm", null, { required: true })), savingBox(study)],
      action: "Use this scale",
      apply(form) {
        const { length_mm, save } = values(form);
        const marks = [
          ...ends.flat().map((value) => Math.max(value, 0).toFixed(1)),
          length_mm.replace(",", "."),
        ];
        return applyScale(study, { known_length: marks.join(",") }, save && forUnit);
      },
    });
  }
  return button("Mark a length", begin, { icon: "ruler", look: "tool" });
}
