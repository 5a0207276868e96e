// One screening: how far it has got, what it has found, and what can be done with it.

import { button, field, note, problem } from "../controls.js";
import { ask } from "../dialog.js";
import { fill, h } from "../dom.js";
import { count, day, joined, moment } from "../format.js";
import { icon } from "../icons.js";

const STATES = {
  running: ["middle", "clock", "Running"],
  paused: ["unsure", "minus", "Paused"],
  finished: ["clear", "check", "Finished"],
  failed: ["quiet", "alert", "Failed"],
  cancelled: ["quiet", "cross", "Cancelled"],
};
const SEXES = { F: "women", M: "men", O: "other sex" };

const studies = (number) => count(number, "study", "studies");

export const paceField = (value) =>
  field(
    "Studies an hour, at most",
    h("input", { name: "per_hour", type: "number", min: 1, max: 1000000, value, placeholder: "No limit" }),
  );

function selection({ date_from, date_to, min_age, max_age, sex, per_hour, deliver }) {
  const dates = [date_from && `from ${day(date_from)}`, date_to && `to ${day(date_to)}`].filter(Boolean);
  return joined(
    dates.length ? `Studies ${dates.join(" ")}` : "Studies of any date",
    max_age !== null ? `age ${min_age ?? 0} to ${max_age}` : min_age && `age ${min_age} or over`,
    SEXES[sex],
    per_hour && `${per_hour.toLocaleString()} an hour`,
    deliver && "reports are sent",
  );
}

const isOnlyCounted = ({ status, counted, request, done, already_analysed }) =>
  status === "paused" && counted && request.count_first && done === already_analysed;

function progressWords(screening) {
  const { found, done, counted, searched, ended_at, status } = screening;
  if (isOnlyCounted(screening)) return `${studies(found - done)} to fetch. Nothing has been fetched yet.`;
  if (!counted && status === "running")
    return `${done.toLocaleString()} of ${studies(found)} so far. Still searching: ${searched.toLocaleString()} listed.`;
  return joined(`${done.toLocaleString()} of ${studies(found)}`, ended_at && `ended ${moment(ended_at)}`);
}

function counts(screening) {
  const figures = [
    ["Measured", screening.measured],
    ["Referrals", screening.referred],
    ["Not measured", screening.not_measured],
    ["Analysed before", screening.already_analysed],
    ["Other images", screening.skipped],
    ["Not fetched", screening.not_fetched],
  ];
  return figures.map(([name, value]) => h("div", h("dt", name), h("dd", value.toLocaleString())));
}

function notes({ status, error, failures, incomplete_days }) {
  const caution = (text) => note("unsure", "alert", text);
  const failure = ({ study_uid, reason }) => h("li", reason, h("small", study_uid));
  return [
    error && (status === "failed" ? problem(error) : caution(`${error} It will be tried again.`)),
    incomplete_days.length > 0 &&
      caution(`The archive caps its answers, and may have hidden studies of ${incomplete_days.join(", ")}.`),
    failures.length > 0 &&
      h("details", h("summary", "Studies that were not fetched"), h("ul", failures.map(failure))),
  ];
}

/** Returns a function that brings the card up to date with a screening, and returns its element. */
export function screeningCard(api, mayScreen) {
  const [title, words, figures] = [h("header"), h("p"), h("dl.counts")];
  const [bar, warnings, actions] = [
    h("progress", { "aria-label": "Screening" }),
    h("div.notes"),
    h("div.row"),
  ];
  const element = h("section.card.screening", title, bar, words, figures, warnings, actions);
  const drawn = new Map();

  // Only what has changed is drawn again, so that buttons keep the focus and an open list stays open.
  function draw(place, from, content) {
    if (drawn.get(place) !== JSON.stringify(from)) fill(place, content());
    drawn.set(place, JSON.stringify(from));
  }

  function buttons(screening) {
    const { id, status, not_fetched, referred, request } = screening;
    const post = async (step) => update(await api.post(`screenings/${id}/${step}`));
    const pace = () =>
      ask({
        title: "Change the pace",
        content: paceField(request.per_hour),
        action: "Save",
        onSubmit: async (entered) => update(await api.patch(`screenings/${id}`, entered)),
      });
    const cancel = () =>
      ask({
        title: "Stop this screening for good?",
        content: h("p", "The results so far are kept. A new screening skips what has been analysed."),
        action: "Stop it",
        look: "danger",
        onSubmit: () => post("cancel"),
      });
    const resume = (label) => button(label, () => post("resume"), { look: "primary" });
    return [
      mayScreen && [
        status === "running" && button("Pause", () => post("pause")),
        status === "paused" && resume(isOnlyCounted(screening) ? "Fetch and analyse" : "Resume"),
        (status === "failed" || (status === "finished" && not_fetched > 0)) && resume("Try again"),
        ["running", "paused"].includes(status) && [button("Pace", pace), button("Stop", cancel)],
      ],
      referred > 0 && h("a.button", { href: "#worklist" }, "Open the worklist"),
    ];
  }

  function update(screening) {
    const { status, request, scheduled, found, done, counted, error, failures, incomplete_days } = screening;
    const [tone, name, label] = STATES[status];
    draw(title, [status, request], () => [
      h(
        "div",
        h("h2", scheduled ? `Latest check of ${request.source}` : request.source),
        h("small", selection(request)),
      ),
      h(`span.badge.${tone}`, icon(name), isOnlyCounted(screening) ? "Counted" : label),
    ]);
    bar.value = found ? done / found : Number(counted);
    words.textContent = progressWords(screening);
    fill(figures, counts(screening));
    draw(warnings, [status, error, failures, incomplete_days], () => notes(screening));
    draw(actions, [status, request, screening.referred > 0], () => buttons(screening));
    return element;
  }
  return update;
}
