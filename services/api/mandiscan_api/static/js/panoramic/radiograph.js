// The radiograph with its margins and tools.

import { toggle } from "../controls.js";
import { h, svg } from "../dom.js";
import { picture, stage, windowTools } from "../stage.js";
import { lengthMarker } from "./known-length.js";
import { margins, widthLabel } from "./margins.js";
import { siteEditor } from "./sites.js";

const CLOSE_ZOOM = 5;

/** `element` takes further cards, whose close-ups then follow its contrast and its margins switch. */
export async function radiograph(study) {
  const { api, reanalyse } = study;
  const { id, result } = study.analysis;
  const url = await api.fileUrl(id, "preview.jpg");
  const size = result?.size_px ?? (await naturalSize(url));
  const sides = result?.sides ?? {};
  const measured = Object.values(sides).filter(Boolean);
  const pointAt = (event) => view.pointAt(event);
  const sites = reanalyse && siteEditor(sides, size, pointAt, reanalyse, result?.mirrored);
  const length = reanalyse && result && lengthMarker(study, size, pointAt);
  length?.start.addEventListener("click", sites.stop);
  if (length) sites.start.addEventListener("click", length.stop);
  const marks = svg(
    "g",
    measured.map((side) => [margins(side), widthLabel(side)]),
    sites?.layer,
    length?.layer,
  );
  const view = stage("Radiograph", size, picture(url, size), marks);
  view.element.classList.toggle("mirrored", Boolean(result?.mirrored));
  view.element.style.setProperty("aspect-ratio", Math.max(size[0] / size[1], 1.8));

  const element = h("div.pictures");
  const showMargins = (shown) => element.classList.toggle("unmarked", !shown);
  const marginsSwitch = result && toggle("Margins", true, showMargins, { icon: "eye", look: "tool" });
  const toolbar = h(
    "div.toolbar",
    view.zoomTools,
    windowTools(element),
    h("div.tools.end", marginsSwitch, length?.start, sites?.start),
  );
  element.append(h("section.viewer", toolbar, view.element, sites?.bar, length?.bar));

  function zoomTo(side) {
    view.show(side.site, CLOSE_ZOOM);
    view.element.focus();
  }
  return { element, url, zoomTo };
}

async function naturalSize(src) {
  const image = h("img", { src });
  await image.decode();
  return [image.naturalWidth, image.naturalHeight];
}
