// How each state and verdict is shown. Each has its own words and icon, so colour is never the only sign.
// A result brings its own words, which its reports use too.

import { h } from "./dom.js";
import { day, tScore } from "./format.js";
import { icon } from "./icons.js";

const STATES = {
  queued: { tone: "quiet", icon: "clock", short: "Waiting" },
  running: { tone: "quiet", icon: "clock", short: "Analysing" },
  failed: { tone: "quiet", icon: "cross", short: "No result" },
};
const REJECTED = { tone: "quiet", icon: "cross", short: "Rejected" };
const ICONS = { refer: "alert", middle: "level", clear: "check", unsure: "question", quiet: "info" };

export const outcome = ({ status, result }) =>
  result ? { ...result.wordings, icon: ICONS[result.wordings.tone] } : STATES[status];

export const isRejected = ({ review }) => review?.decision === "rejected";
export const stands = (analysis) => analysis.current && !isRejected(analysis);

/** By age and weight, though the radiograph does not refer. A scan has no clinical risk. */
export const onlyRiskAdvisesDxa = (result) =>
  Boolean(result?.clinical_risk?.dxa_advised) && !result.diagnosis.refer;

export function badge(analysis) {
  const { tone, icon: name, short } = isRejected(analysis) ? REJECTED : outcome(analysis);
  return h(`span.badge.${tone}`, icon(name), short);
}

export function followUpWords({ state, overdue, due_on, t_score, other_patient }) {
  if (other_patient) return "Follow-up to be checked";
  if (state === "declined") return "The patient declined";
  if (state === "examined") return t_score === null ? "Examined" : `Examined, T-score ${tScore(t_score)}`;
  return overdue ? `Overdue since ${day(due_on)}` : `Referred, due by ${day(due_on)}`;
}
