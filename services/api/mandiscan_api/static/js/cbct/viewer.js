// A scan's pictures. They share one place, a slice and a column along the arch, and each can move it.

import { button, problem, toggle } from "../controls.js";
import { fill, h, svg } from "../dom.js";
import { mm } from "../format.js";
import { clamp, pinned, stage, tool, windowTools } from "../stage.js";
import { frames, viewBox } from "./frames.js";
import { scoreKey, scoreMap } from "./score-map.js";
import { sectionViews } from "./sections.js";

const CLICK_PX = 4; // a pointer that moves further is panning

const brokenLine = (points) =>
  points.map((point, at) => (point ? `${points[at - 1] ? "L" : "M"}${point}` : "")).join("");

/** A slider between two buttons. `words` names a value. */
function stepper(label, last, [back, forward], onMove, words) {
  const oninput = () => onMove(range.valueAsNumber);
  const range = h("input", { type: "range", min: 0, max: last, "aria-label": label, oninput });
  const position = h("output");
  const element = h(
    "div.toolbar.stepper",
    tool(back, () => onMove(range.valueAsNumber - 1), "back"),
    range,
    tool(forward, () => onMove(range.valueAsNumber + 1), "forward"),
    position,
  );
  function show(at) {
    range.value = at;
    position.value = range.ariaValueText = words(at);
  }
  return { element, show };
}

/** The line that a section cuts in the axial slice. */
function cutLine(centreline, column, reachPx) {
  const here = centreline[column];
  const [before, after] = [centreline[column - 1] ?? here, centreline[column + 1] ?? here];
  if (!here || before === after) return null;
  const [dx, dy] = [after[0] - before[0], after[1] - before[1]];
  const scale = reachPx / Math.hypot(dx, dy);
  const ends = [1, -1].map((sign) => [here[0] + sign * dy * scale, here[1] - sign * dx * scale]);
  return svg("path.cursor", { d: `M${ends.join("L")}` });
}

function nearestColumn(centreline, [x, y]) {
  const distances = centreline.map((point) => (point ? Math.hypot(point[0] - x, point[1] - y) : Infinity));
  return distances.indexOf(Math.min(...distances));
}

export async function scanViewer({ api, analysis: { id, result } }, onRegion) {
  const [scan, slicesUrl] = await Promise.all([
    api.get(`analyses/${id}/viewer.json`),
    api.fileUrl(id, "slices.jpg"),
  ]);
  const [count, columns] = [scan.slices.length, scan.slices[0].scores.length];
  const placeOf = ({ slice, columns: [first, last] }) => ({ slice, column: (first + last) >> 1 });
  let place = scan.regions.length ? placeOf(scan.regions[0]) : { slice: count >> 1, column: columns >> 1 };
  // These two come after the axial slice, which does not wait for them.
  let arch, sections;

  const axial = frames(slicesUrl, scan.slice_size_px, count);
  const [marks, archMarks] = [svg("g.margins"), h("div.margins")];
  const view = stage("Axial slice", scan.slice_size_px, axial.element, marks);
  const map = scoreMap(scan, { onPlace: move, onRegion });
  const slices = stepper(
    "Slice",
    count - 1,
    ["Slice below", "Slice above"],
    (slice) => move({ slice }),
    (at) => `Slice ${at + 1} of ${count} · z ${mm(scan.slices[at].z_mm, 1)}`,
  );
  const along = stepper(
    "Section",
    columns - 1,
    ["Toward the patient's right", "Toward the patient's left"],
    (column) => move({ column }),
    (at) => {
      const archMm = scan.arch_mm[0] + at;
      return archMm
        ? `${Math.abs(archMm)} mm ${archMm < 0 ? "right" : "left"} of the midline`
        : "At the midline";
    },
  );

  function ring([number, { point }]) {
    const radius = (result.regions[number].length_mm / 2 + 3) / scan.mm_per_px;
    return svg(
      "g.spot",
      svg("circle", { cx: point[0], cy: point[1], r: radius }),
      pinned([point[0], point[1] - radius], svg("text", { y: -7 }, `${number + 1}`)),
    );
  }

  function bracket([, region]) {
    const [first, last] = region.columns;
    const style = { left: `${(100 * first) / columns}%`, width: `${(100 * (last + 1 - first)) / columns}%` };
    return h("i.bracket", { style });
  }

  function move(wanted) {
    const { slice, column } = { ...place, ...wanted };
    place = { slice: clamp(slice, 0, count - 1), column: clamp(column, 0, columns - 1) };
    for (const shown of [axial, arch, slices]) shown?.show(place.slice);
    for (const shown of [map, sections]) shown?.show(place);
    along.show(place.column);
    const { centreline } = scan.slices[place.slice];
    const here = [...scan.regions.entries()].filter(
      ([, { slices }]) => slices[0] <= place.slice && place.slice <= slices[1],
    );
    const cut = cutLine(centreline, place.column, (sections?.reachMm ?? 6) / scan.mm_per_px);
    fill(marks, svg("path.centreline", { d: brokenLine(centreline) }), here.map(ring), cut);
    fill(archMarks, here.map(bracket));
  }

  const step = (right, up) => move({ column: place.column + right, slice: place.slice + up });
  view.element.addEventListener("keydown", (event) => {
    const up = { PageUp: 1, PageDown: -1 }[event.key];
    if (!up) return;
    event.preventDefault();
    step(0, up);
  });
  let pressed;
  view.element.addEventListener("pointerdown", (event) => (pressed = event));
  view.element.addEventListener("click", (event) => {
    if (Math.hypot(event.clientX - pressed.clientX, event.clientY - pressed.clientY) > CLICK_PX) return;
    move({ column: nearestColumn(scan.slices[place.slice].centreline, view.pointAt(event)) });
  });

  const element = h("section.viewer.scan");
  const showMarks = (shown) => element.classList.toggle("unmarked", !shown);
  const flattened = svg("svg.pixels", {
    viewBox: viewBox(scan.arch_size_px),
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": "Flattened arch",
  });
  // Their room is kept, so that nothing jumps when they come.
  const [sectionRoom, panoramaRoom] = [h("div.cut.section"), h("div.cut.panorama")];
  const [widthLinks, message] = [h("div.tools"), h("div")];
  element.append(
    h(
      "div.toolbar",
      view.zoomTools,
      windowTools(element),
      h("div.tools.end", toggle("Marks", true, showMarks, { icon: "eye", look: "tool" })),
    ),
    h("div.planes", view.element, scan.has_sections && sectionRoom),
    h("div.steppers", slices.element, scan.has_sections && along.element),
    h(
      "div.strips",
      message,
      scan.has_sections && [h("header", h("h2", "Panoramic view"), widthLinks), panoramaRoom],
      h("header", h("h2", "Flattened arch at this slice")),
      h(
        "div.strip.arch",
        { style: { "aspect-ratio": scan.arch_size_px[0] / scan.arch_size_px[1] } },
        flattened,
        archMarks,
      ),
      h("header", h("h2", "Scores through the slices"), scoreKey(scan.threshold)),
      map.element,
      h(
        "footer",
        h("span", "Patient's right"),
        h("span", "Lowest slice at the bottom"),
        h("span", "Patient's left"),
      ),
    ),
  );
  move();

  async function showSections() {
    sections = await sectionViews(api, id, { move, step });
    sectionRoom.replaceWith(sections.section);
    panoramaRoom.replaceWith(sections.panorama);
    fill(
      widthLinks,
      sections.widthSites.map(({ side, column }) =>
        button(`Width, ${side}`, () => move({ column }), { icon: "ruler", look: "tool" }),
      ),
    );
    move();
  }

  async function showArch() {
    arch = frames(await api.fileUrl(id, "arch.jpg"), scan.arch_size_px, count);
    fill(flattened, arch.element);
    move();
  }

  Promise.all([scan.has_sections && showSections(), showArch()]).catch((error) =>
    fill(message, problem(error.message)),
  );

  function goTo(number) {
    move(placeOf(scan.regions[number]));
    view.show(scan.regions[number].point, 2);
    view.element.scrollIntoView({ block: "nearest" });
  }
  return { element, goTo };
}
