// The clinic's own figures: what came of its studies, and how right the verdicts were.

import { button, card, empty, note, problem, toggle } from "../controls.js";
import { fill, h } from "../dom.js";
import { accuracyCard } from "../figures/accuracy.js";
import { monthChart } from "../figures/months.js";
import { importTScores } from "../figures/t-scores.js";
import { count, mm, month, percent } from "../format.js";
import { dateFilters, filterForm, sourceFilters } from "../list/filters.js";
import { may } from "../roles.js";
import { table } from "../table.js";

const withRate = (number, rate) => [
  number.toLocaleString(),
  rate !== null && h("span.muted", ` (${percent(rate)})`),
];
const COUNTS = [
  ["Studies", (of) => of.studies.toLocaleString()],
  ["Not measured", (of) => withRate(of.refused, of.refusal_rate)],
  ["Inconclusive", (of) => withRate(of.inconclusive, of.inconclusive_rate)],
  ["Referrals", (of) => withRate(of.referrals, of.referral_rate)],
  ["Reviewers agreed", (of) => (of.reviewed ? `${of.agreed} of ${of.reviewed}` : "–")],
  ["Median width", (of) => (of.median_width_mm ? mm(of.median_width_mm) : "–")],
].map(([title, cell]) => ({ title, cell, look: "number" }));

// On a phone it scrolls sideways, which the keyboard must be able to do too.
const countsTable = (title, cell, items) =>
  h(
    "div.scrolls",
    { tabindex: 0, role: "group", "aria-label": `Figures by ${title.toLowerCase()}` },
    table([{ title, cell }, ...COUNTS], items),
  );

function tiles(total) {
  const tile = (name, value, detail) =>
    h("div", h("dt", name), h("dd", h("strong", value)), h("dd", h("small", detail)));
  const counted = (name, number, detail) => tile(name, number.toLocaleString(), detail);
  const share = (rate, whole) => rate !== null && `${percent(rate)} of ${whole}`;
  return h(
    "dl.tiles.totals",
    counted("Studies", total.studies, `${total.refused.toLocaleString()} not measured`),
    counted("Inconclusive", total.inconclusive, share(total.inconclusive_rate, "those measured")),
    counted("Referrals", total.referrals, share(total.referral_rate, "those measured")),
    counted(
      "Reviewed",
      total.reviewed,
      total.reviewed > 0 && `${percent(total.agreement)} agreed with the software`,
    ),
    counted("Waiting for DXA", total.referred, `${total.overdue.toLocaleString()} overdue`),
    counted("Examined", total.examined, `${total.declined.toLocaleString()} declined`),
  );
}

function report({ total, months, units, accuracy }) {
  if (!total.studies)
    return h("section.card", empty("search", "No studies to count", "Send a study, or widen the filters."));
  const drifts = units.filter(({ drift }) => drift?.drifted);
  const unitName = ({ name, drift }) => [name, drift && !drift.drifted && h("small", drift.statement)];
  return [
    drifts.map(({ name, drift }) => note("unsure", "alert", [h("strong", `${name}: `), drift.statement])),
    tiles(total),
    accuracyCard(accuracy),
    card(
      "By month",
      null,
      monthChart(months),
      countsTable("Month", (one) => month(one.month), months.toReversed()),
    ),
    card("By unit", null, countsTable("Unit", unitName, units)),
  ];
}

export async function figures({ api, me, signal, show, fail }) {
  const [search, content, sources] = [{}, h("div.contents"), h("div.contents")];
  let [latest, timer] = [0];

  async function refresh() {
    const turn = ++latest;
    const statistics = await api.get("statistics", search).catch((error) => error);
    if (turn !== latest || signal.aborted) return;
    if (statistics.status === 401) return fail(statistics);
    if (statistics instanceof Error)
      return fill(content, problem(statistics.message, button("Try again", refresh)));
    samples.hidden = !(search.samples || statistics.samples_left_out);
    samples.title = `${count(statistics.samples_left_out, "sample")} left out`;
    fill(content, report(statistics));
  }
  function refreshIn(wait) {
    clearTimeout(timer);
    timer = setTimeout(refresh, wait);
  }
  const samples = toggle("Count the samples", false, (pressed) => ((search.samples = pressed), refresh()));
  samples.hidden = true;

  show(
    h(
      "div.heading",
      h("div.words", h("h1", "Figures"), h("p.muted", "Each case counts once, by its newest result.")),
      h(
        "div.row",
        button("Export the cohort", () => api.download("cohort.csv", "cohort.csv", search), {
          icon: "download",
        }),
        may(me, "review") &&
          button("Import T-scores", async () => (await importTScores(api)) && refresh(), {
            icon: "upload",
            look: "primary",
          }),
      ),
    ),
    h("section.card.listing", filterForm(search, refreshIn, dateFilters(search), sources, samples)),
    content,
  );
  await refresh();
  fill(sources, sourceFilters(search, await api.get("units/names")));
}
