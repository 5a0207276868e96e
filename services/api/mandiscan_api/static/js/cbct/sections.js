// The scan as surgeons read it: a panoramic view, and a section square to the arch.
// Both show the chosen slice and section, and a click, a drag or an arrow key on either moves them.

import { fill, h, svg } from "../dom.js";
import { ARROWS, picture } from "../stage.js";
import { frames, viewBox } from "./frames.js";

const BAR_MM = 10;

// A dark edge shows a line on dense bone too.
const stroke = (look, d) => [svg("path.halo", { d }), svg(`path.${look}`, { d })];
const outline = ({ points }) => stroke("region", `M${points.join("L")}Z`);

function caliper({ margins }) {
  const ticks = margins.map(([x, y]) => `M${x - 5} ${y}h10`).join("");
  return stroke("caliper", `M${margins.join("L")}${ticks}`);
}

function panel(look, label, size, image, marks, sides, { onPoint, onStep }) {
  const layers = [
    svg("svg.pixels", { viewBox: viewBox(size), "aria-hidden": "true" }, image),
    svg("svg.marks", { viewBox: viewBox(size) }, marks),
  ];
  function point({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(layers[1].getScreenCTM().inverse());
    onPoint(x, y);
  }
  const element = h(
    `div.cut.${look}`,
    {
      tabindex: 0,
      role: "group",
      "aria-label": `${label}. Left and right move along the arch, up and down through the slices.`,
      onpointerdown(event) {
        if (event.button !== 0) return;
        element.setPointerCapture(event.pointerId);
        point(event);
      },
      onpointermove: (event) => element.hasPointerCapture(event.pointerId) && point(event),
      onkeydown(event) {
        if (!ARROWS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
        event.preventDefault();
        onStep(ARROWS[event.key][0], -ARROWS[event.key][1]);
      },
    },
    layers,
    h("span.letter.right", sides[0]),
    h("span.letter.left", sides[1]),
  );
  return element;
}

/** `move` gets { slice, column }, or either alone; `step` gets the columns and the slices to move by. */
export async function sectionViews(api, id, { move, step }) {
  const [about, panoramaUrl, sectionsUrl] = await Promise.all([
    api.get(`analyses/${id}/sections.json`),
    api.fileUrl(id, "panorama.jpg"),
    api.fileUrl(id, "sections.jpg"),
  ]);
  const {
    section_size_px: size,
    panorama_size_px: wide,
    slice_rows: rows,
    section_outlines,
    width_sites,
  } = about;
  const pitch = wide[0] / section_outlines.length;
  const xOf = (column) => (column + 0.5) * pitch - 0.5;
  const sliceAt = (y) => Math.round((rows[0] - y) * about.mm_per_px); // slices are 1 mm apart

  const [cursor, sectionMarks] = [svg("path.cursor"), svg("g.margins")];
  const widths = width_sites.map(({ column, margins }) =>
    caliper({ margins: margins.map(([, y]) => [xOf(column), y]) }),
  );
  const numbers = about.region_columns.map((column, at) =>
    svg("text.number", { x: xOf(column), y: wide[1] - 6 }, `${at + 1}`),
  );
  const panorama = panel(
    "panorama",
    "Panoramic view",
    wide,
    picture(panoramaUrl, wide),
    svg("g.margins", about.panorama_outlines.map(outline), widths, cursor, numbers),
    ["R", "L"],
    { onPoint: (x, y) => move({ column: Math.floor((x + 0.5) / pitch), slice: sliceAt(y) }), onStep: step },
  );

  const stack = frames(sectionsUrl, size, section_outlines.length);
  const barPx = BAR_MM / about.mm_per_px;
  const bar = svg(
    "g.bar",
    svg("path", { d: `M6 ${size[1] - 6}h${barPx}` }),
    svg("text", { x: 6 + barPx / 2, y: size[1] - 9 }, `${BAR_MM} mm`),
  );
  const section = panel(
    "section",
    "Cross-section",
    size,
    stack.element,
    [sectionMarks, bar],
    ["Buccal", "Lingual"],
    {
      onPoint: (_, y) => move({ slice: sliceAt(y) }),
      onStep: step,
    },
  );

  function show({ slice, column }) {
    stack.show(column);
    cursor.setAttribute("d", `M${xOf(column)} 0V${wide[1] - 18}M0 ${rows[slice]}H${wide[0]}`);
    fill(
      sectionMarks,
      svg("path.cursor", { d: `M0 ${rows[slice]}H${size[0]}` }),
      section_outlines[column].map(outline),
      width_sites.filter((site) => site.column === column).map(caliper),
    );
  }
  return { panorama, section, show, widthSites: width_sites, reachMm: (size[0] * about.mm_per_px) / 2 };
}
