// A panoramic's result: the radiograph and each side, beside the width and its scale.

import { button, card, facts } from "../controls.js";
import { h } from "../dom.js";
import { interval, isEstimated, mm } from "../format.js";
import { withKey } from "../shortcuts.js";
import { mainRows } from "../study/measurements.js";
import { bands } from "./bands.js";
import { editErosion } from "./erosion.js";
import { sharedRange } from "./histogram.js";
import { radiograph } from "./radiograph.js";
import { editScale } from "./scale.js";
import { sideCard } from "./side.js";

// These have a place of their own: this card, the sides' cards and the clinical risk.
const DRAWN = ["mcw", "mcw_right", "mcw_left", "mci_right", "mci_left", "ost"];

async function pictures(study) {
  const { element, ...shown } = await radiograph(study);
  const range = sharedRange(Object.values(study.analysis.result.sides).filter(Boolean));
  const cards = ["right", "left"].map((name) => sideCard(study, name, { ...shown, range }));
  element.append(h("div.sides", cards));
  return element;
}

function scaleRow(study) {
  const { scale } = study.analysis.result;
  const estimated = isEstimated(scale);
  const edit = () => editScale(study);
  const error = `± ${Math.max(1, Math.round(scale.relative_error * 100))}%`;
  return h(
    "div.scale",
    h(
      "p",
      h("strong", estimated ? "Scale estimated" : "Scale known"),
      h("small", `${scale.mm_per_px.toFixed(4)} mm per pixel ${error}`),
      scale.unit && h("small", `Saved for ${scale.unit.name}`),
    ),
    study.reanalyse &&
      (estimated
        ? button("Enter the scale", edit, { look: "primary" })
        : button("Change the scale", edit, { look: "link" })),
  );
}

function widthCard(study) {
  const { result, automatic } = study.analysis;
  const { mcw, method } = result;
  const others = mainRows(result, DRAWN);
  return card(
    "Mandibular cortical width",
    null,
    h(
      "p.width",
      h("strong", mcw.mm.toFixed(2), h("span", " mm")),
      h("span", `95% interval ${interval(mcw.interval_mm)}`),
    ),
    automatic && automatic.mcw.mm !== mcw.mm && h("small", `The software measured ${mm(automatic.mcw.mm)}.`),
    // The limits were set on widths between the margins, which the paper's own segmentation does not give.
    method === "edges" && bands(mcw),
    others.length > 0 && facts(others),
    study.edit &&
      withKey(
        "E",
        button("Set the erosion grade", () => editErosion(study), { look: "link" }),
      ),
    scaleRow(study),
  );
}

export const parts = (study) => ({ findings: widthCard(study), pictures: pictures(study) });
