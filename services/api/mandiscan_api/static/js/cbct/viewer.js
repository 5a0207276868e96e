// A scan's examined slices: the axial picture, its flattened arch, and the map of all scores.
// Each set of frames comes as one tall picture, so stepping through them needs no request.

import { toggle } from "../controls.js";
import { fill, h, svg } from "../dom.js";
import { mm } from "../format.js";
import { clamp, picture, pinned, stage, tool, windowTools } from "../stage.js";
import { scoreLegend, scoreMap } from "./score-map.js";

function frames(url, [width, height], count) {
  const element = svg("svg", { x: -0.5, y: -0.5, width, height }, picture(url, [width, height * count]));
  return {
    element,
    show: (frame) => element.setAttribute("viewBox", `-0.5 ${frame * height - 0.5} ${width} ${height}`),
  };
}

const brokenLine = (points) =>
  points.map((point, at) => (point ? `${points[at - 1] ? "L" : "M"}${point}` : "")).join("");

export async function scanViewer({ api, analysis: { id, result } }, onRegion) {
  const [scan, slicesUrl, archUrl] = await Promise.all([
    api.get(`analyses/${id}/viewer.json`),
    api.fileUrl(id, "slices.jpg"),
    api.fileUrl(id, "arch.jpg"),
  ]);
  const last = scan.slices.length - 1;
  const columns = scan.slices[0].scores.length;
  const axial = frames(slicesUrl, scan.slice_size_px, last + 1);
  const arch = frames(archUrl, scan.arch_size_px, last + 1);
  const [marks, archMarks] = [svg("g.margins"), h("div.margins")];
  const view = stage("Axial slice", scan.slice_size_px, axial.element, marks);
  const map = scoreMap(scan, { onSlice: showSlice, onRegion });
  const range = h("input", {
    type: "range",
    min: 0,
    max: last,
    "aria-label": "Slice",
    oninput: () => showSlice(range.valueAsNumber),
  });
  const position = h("output");

  function showSlice(wanted, column) {
    const at = clamp(wanted, 0, last);
    const { centreline, z_mm } = scan.slices[at];
    range.value = at;
    position.value = range.ariaValueText = `Slice ${at + 1} of ${last + 1} · z ${mm(z_mm, 1)}`;
    axial.show(at);
    arch.show(at);
    map.showSlice(at);
    const here = [...scan.regions.entries()].filter(([, { slices }]) => slices[0] <= at && at <= slices[1]);
    const ring = ([number, { point }]) => {
      const radius = (result.regions[number].length_mm / 2 + 3) / scan.mm_per_px;
      return svg(
        "g.spot",
        svg("circle", { cx: point[0], cy: point[1], r: radius }),
        pinned([point[0], point[1] - radius], svg("text", { y: -7 }, `${number + 1}`)),
      );
    };
    const bracket = ([
      ,
      {
        columns: [first, final],
      },
    ]) =>
      h("i.bracket", {
        style: { left: `${(100 * first) / columns}%`, width: `${(100 * (final + 1 - first)) / columns}%` },
      });
    const chosen = centreline[column] && pinned(centreline[column], svg("circle", { r: 7 }));
    fill(marks, svg("path.centreline", { d: brokenLine(centreline) }), here.map(ring), chosen);
    fill(archMarks, here.map(bracket));
  }

  const stepBy = (steps) => showSlice(range.valueAsNumber + steps);
  view.element.addEventListener("keydown", (event) => {
    const steps = { PageUp: 1, PageDown: -1 }[event.key];
    if (!steps) return;
    event.preventDefault();
    stepBy(steps);
  });

  const element = h("section.viewer.scan");
  const showMarks = (shown) => element.classList.toggle("unmarked", !shown);
  const [archWidth, archHeight] = scan.arch_size_px;
  const flattened = svg(
    "svg.pixels",
    {
      viewBox: `-0.5 -0.5 ${archWidth} ${archHeight}`,
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": "Flattened arch",
    },
    arch.element,
  );
  element.append(
    h(
      "div.toolbar",
      view.zoomTools,
      windowTools(element),
      h("div.tools.end", toggle("Marks", true, showMarks, { icon: "eye", look: "tool" })),
    ),
    view.element,
    h(
      "div.toolbar.stepper",
      tool("Slice below", () => stepBy(-1), "back"),
      range,
      tool("Slice above", () => stepBy(1), "forward"),
      position,
    ),
    h(
      "div.strips",
      h("header", h("h2", "Flattened arch at this slice")),
      h("div.strip.arch", { style: { "aspect-ratio": archWidth / archHeight } }, flattened, archMarks),
      h("header", h("h2", "Scores through the slices"), scoreLegend()),
      map.element,
      h(
        "footer",
        h("span", "Patient's right"),
        h("span", "Lowest slice at the bottom · hatched: not examined"),
        h("span", "Patient's left"),
      ),
    ),
  );
  showSlice(scan.regions[0]?.slice ?? last >> 1);

  function goTo(number) {
    const { slice, point } = scan.regions[number];
    showSlice(slice);
    view.show(point, 2);
    view.element.scrollIntoView({ block: "nearest" });
  }
  return { element, goTo };
}
