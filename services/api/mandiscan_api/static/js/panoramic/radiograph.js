// The radiograph with its margins and tools.

import { toggle } from "../controls.js";
import { h, svg } from "../dom.js";
import { picture, stage, windowTools } from "../stage.js";
import { margins, widthLabel } from "./margins.js";
import { siteEditor } from "./sites.js";

const CLOSE_ZOOM = 5;

/** `element` takes further cards, whose close-ups then follow its contrast and its margins switch. */
export async function radiograph({ api, analysis: { id, result }, reanalyse }) {
  const url = await api.fileUrl(id, "preview.jpg");
  const size = result?.size_px ?? (await naturalSize(url));
  const sides = result?.sides ?? {};
  const measured = Object.values(sides).filter(Boolean);
  const sites = reanalyse && siteEditor(sides, size, (event) => view.pointAt(event), reanalyse);
  const marks = svg(
    "g",
    measured.map((side) => [margins(side), widthLabel(side)]),
    sites?.layer,
  );
  const view = stage("Radiograph", size, picture(url, size), marks);
  view.element.style.setProperty("aspect-ratio", Math.max(size[0] / size[1], 1.8));

  const element = h("div.pictures");
  const showMargins = (shown) => element.classList.toggle("unmarked", !shown);
  const marginsSwitch = result && toggle("Margins", true, showMargins, { icon: "eye", look: "tool" });
  const toolbar = h(
    "div.toolbar",
    view.zoomTools,
    windowTools(element),
    h("div.tools.end", marginsSwitch, sites?.start),
  );
  element.append(h("section.viewer", toolbar, view.element, sites?.bar));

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
