// The radiograph with its margins and tools.

import { button, toggle } from "../controls.js";
import { h, svg } from "../dom.js";
import { withKey } from "../shortcuts.js";
import { picture, stage, windowTools } from "../stage.js";
import { useCaliper } from "./caliper.js";
import { frameOf } from "./close-up.js";
import { editor as makeEditor } from "./editor.js";
import { lengthTool } from "./known-length.js";
import { margins, widthLabel } from "./margins.js";
import { siteTool } from "./sites.js";

/** `element` takes further cards, whose close-ups then follow its contrast and its margins switch. */
export async function radiograph(study, offered = { sites: true, length: true }) {
  const { api, reanalyse, edit } = study;
  const { id, result } = study.analysis;
  const url = await api.fileUrl(id, "preview.jpg");
  const size = result?.size_px ?? (await naturalSize(url));
  const measured = Object.values(result?.sides ?? {}).filter(Boolean);
  const editor = makeEditor(size, () => view);
  const traced = svg(
    "g.traced",
    measured.map((side) => [margins(side), widthLabel(side)]),
  );
  const view = stage("Radiograph", size, picture(url, size), [traced, editor.layer]);
  view.element.classList.toggle("mirrored", Boolean(result?.mirrored));
  view.element.style.setProperty("aspect-ratio", Math.max(size[0] / size[1], 1.8));

  const element = h("div.pictures");
  const showMargins = (shown) => element.classList.toggle("unmarked", !shown);
  // With a result, each side's card has its own.
  const caliper = (name) =>
    button(`Caliper, ${name} side`, () => useCaliper(study, editor, name), { icon: "ruler", look: "tool" });
  const tools = [
    result && withKey("V", toggle("Margins", true, showMargins, { icon: "eye", look: "tool" })),
    reanalyse && [offered.length && lengthTool(study, editor), offered.sites && siteTool(study, editor)],
    edit && offered.caliper && ["right", "left"].map(caliper),
  ];
  const toolbar = h("div.toolbar", view.zoomTools, windowTools(element), h("div.tools.end", tools));
  element.append(h("section.viewer", toolbar, view.element, editor.bar));

  function zoomTo(side) {
    view.frame(frameOf(side, result.scale));
    view.element.focus();
  }
  return { element, url, editor, zoomTo };
}

async function naturalSize(src) {
  const image = h("img", { src });
  await image.decode();
  return [image.naturalWidth, image.naturalHeight];
}
