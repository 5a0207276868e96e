// The patient over time: the earlier cases beside this one.

import { card, problem } from "../controls.js";
import { fill, h, svg } from "../dom.js";
import { interval, joined, KINDS, mm, studyDate, studyDay, studyTitle } from "../format.js";
import { badge } from "../outcomes.js";
import { NORMAL_ABOVE_MM, REFER_BELOW_MM } from "../panoramic/bands.js";
import { closeUp } from "../panoramic/close-up.js";

const [WIDTH, HEIGHT, LEFT, BELOW, INSET] = [360, 190, 42, 24, 38];
const LABEL_WIDTH = 78; // of a date under the chart

const hasWidth = ({ result }) => result?.kind === "panoramic";
const isComparable = ({ change }) => change?.verdict !== "not_comparable";

/** `cases` are oldest first. Those that cannot be compared with the last are hollow, and not joined. */
function chart(cases) {
  const ends = cases.flatMap(({ result }) => result.mcw.interval_mm);
  const [low, high] = [Math.min(2, ...ends) - 0.3, 1.1 * Math.max(4.5, ...ends)];
  const y = (width) => ((high - width) / (high - low)) * (HEIGHT - BELOW);
  const times = cases.map((one) => studyDate(one).getTime());
  const span = times.at(-1) - times[0];
  const share = (at) => (span ? (times[at] - times[0]) / span : at / (cases.length - 1));
  const points = cases.map((one, at) => ({
    one,
    x: LEFT + INSET + share(at) * (WIDTH - LEFT - 2 * INSET),
    ...one.result.mcw,
  }));

  const band = (tone, top, bottom) =>
    svg(`rect.${tone}`, { x: LEFT, y: y(top), width: WIDTH - LEFT, height: y(bottom) - y(top) });
  const limit = (width) => svg("text.axis", { x: LEFT - 6, y: y(width) + 4 }, `${width} mm`);
  let room = Infinity; // labels are placed from the right, and left out where they would touch
  function mark({ one, x, mm: width, interval_mm: [from, to] }) {
    const isLast = one === cases.at(-1);
    const labelled = room - x >= LABEL_WIDTH && (room = x);
    return [
      svg("path.interval", { d: `M${x - 4} ${y(from)}h8m-4 0V${y(to)}m-4 0h8` }),
      svg("circle", { cx: x, cy: y(width), r: 4.5, class: !isComparable(one) && "hollow" }),
      labelled && [
        svg("text.value", isLast ? { x: x + 21, y: y(width) + 4 } : { x, y: y(to) - 5 }, width.toFixed(2)),
        svg("text", { x, y: HEIGHT - 6 }, studyDay(one)),
      ],
    ];
  }
  const joinedUp = points.filter(({ one }) => isComparable(one)).map(({ x, mm: width }) => [x, y(width)]);
  const label = `Cortical width over time. ${points.map(({ one, mm: width }) => `${studyDay(one)}: ${mm(width)}`).join(". ")}.`;
  return h(
    "figure.course",
    svg(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label },
      band("clear", high, NORMAL_ABOVE_MM),
      band("middle", NORMAL_ABOVE_MM, REFER_BELOW_MM),
      band("refer", REFER_BELOW_MM, low),
      [REFER_BELOW_MM, NORMAL_ABOVE_MM].map(limit),
      svg("path.trend", { d: `M${joinedUp.join("L")}` }),
      points.toReversed().map(mark),
    ),
    h(
      "figcaption",
      h(
        "small",
        "Bars are 95% intervals.",
        !cases.every(isComparable) && " A hollow point cannot be compared with this study.",
      ),
    ),
  );
}

function closeUps(api, { id, result, images_kept }) {
  if (!images_kept) return null;
  const pictures = h("div.sides");
  async function load() {
    const url = await api.fileUrl(id, "preview.jpg");
    return Object.entries(result.sides).map(
      ([name, side]) =>
        side &&
        h(
          "figure",
          h(
            "div.close-up",
            { role: "img", "aria-label": `The ${name} side then` },
            closeUp(side, url, result),
          ),
          h("figcaption", h("small", `Patient's ${name} · ${mm(side.mcw_mm)}`)),
        ),
    );
  }
  const ontoggle = async () =>
    pictures.firstChild ?? fill(pictures, await load().catch((error) => problem(error.message)));
  return h("details", { ontoggle }, h("summary", "Show its close-ups"), pictures);
}

export async function priorsCard({ api, analysis }) {
  const { items } = await api.get(`analyses/${analysis.id}/priors`);
  if (!items.length) return null;
  const entry = (prior) =>
    h(
      "li",
      h(
        "div.row",
        h("a", { href: `#analysis=${prior.id}` }, joined(studyDay(prior), KINDS[prior.result?.kind])),
        badge(prior),
      ),
      hasWidth(prior) &&
        h(
          "p",
          h("strong", mm(prior.result.mcw.mm)),
          h("small", ` ${interval(prior.result.mcw.interval_mm)}`),
        ),
      prior.patient.name &&
        prior.patient.name !== analysis.patient.name &&
        h("p", `Under the name ${studyTitle(prior)}.`),
      h("p", { class: prior.change.verdict === "thinner" ? "lead" : "muted" }, prior.change.statement),
      hasWidth(prior) && closeUps(api, prior),
    );
  const measured = [...items.toReversed(), analysis].filter(hasWidth);
  return card(
    "This patient over time",
    null,
    h("div.priors", measured.length > 1 && chart(measured), h("ol", items.map(entry))),
  );
}
