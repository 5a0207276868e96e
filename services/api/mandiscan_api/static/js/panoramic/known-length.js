// Lets the dentist give the scale by marking the ends of an object whose length is known.

import { button, decimal, field, values } from "../controls.js";
import { fill, h, svg } from "../dom.js";
import { applyScale, savingBox } from "./scale.js";
import { handle } from "./sites.js";

/** For a DICOM unit a magnification is saved, which stays right in exports with other pixels. */
function forUnit({ mm_per_px, header_spacing_mm, relative_error }) {
  const magnification = Number((header_spacing_mm / mm_per_px).toFixed(3));
  const scale =
    magnification >= 1 && magnification <= 2 ? { magnification, pixel_spacing_mm: null } : { mm_per_px };
  return { ...scale, relative_error };
}

/** Returns the button that starts the marking, the layer for its handles, and the bar that ends it. */
export function lengthMarker(study, size, pointAt) {
  const [layer, bar] = [svg("g"), h("form.prompt", { autocomplete: "off" })];

  function stop() {
    fill(layer);
    fill(bar);
  }

  function edit() {
    // They start in the part of the picture that is on the screen.
    const { left, top, width, height } = layer.ownerSVGElement.getBoundingClientRect();
    const ends = [0.35, 0.65].map((share) => pointAt({ clientX: left + width / 2, clientY: top + share * height }));
    const line = svg("path.length");
    const draw = () => line.setAttribute("d", `M${ends.join("L")}`);
    const handles = ["Top", "Bottom"].map((name, at) =>
      handle(`${name} end`, ends[at], size, pointAt, (point) => {
        ends[at] = point;
        draw();
      }),
    );
    draw();

    const use = button("Use this scale", apply, { look: "primary" });
    function apply() {
      if (!bar.reportValidity()) return;
      const { length_mm, save } = values(bar);
      const marks = [...ends.flat().map((value) => Math.max(value, 0).toFixed(1)), length_mm.replace(",", ".")];
      return applyScale(study, { known_length: marks.join(",") }, save && forUnit);
    }
    bar.onsubmit = (event) => {
      event.preventDefault();
      use.click();
    };
    function cancel() {
      stop();
      start.focus();
    }
    fill(layer, line, handles);
    fill(
      bar,
      h("p", "Zoom in, and drag the markers to the ends of an implant or a ball in the jaw. Upright is best."),
      field("Its length (mm)", decimal("length_mm", null, { required: true })),
      savingBox(study),
      button("Cancel", cancel, { look: "tool" }),
      use,
    );
    handles[0].focus();
  }

  const start = button("Mark a length", edit, { icon: "ruler", look: "tool" });
  return { start, layer, bar, stop };
}
