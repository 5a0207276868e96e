// How each state and verdict is shown. Each has its own words and icon, so colour is never the only sign.
// A result brings its own words, which its reports use too.

import { h } from "./dom.js";
import { icon } from "./icons.js";

const STATES = {
  queued: { tone: "quiet", icon: "clock", short: "Waiting" },
  running: { tone: "quiet", icon: "clock", short: "Analysing" },
  failed: { tone: "quiet", icon: "cross", short: "No result" },
};
const ICONS = { refer: "alert", middle: "level", clear: "check", unsure: "question", quiet: "info" };

export const outcome = ({ status, result }) =>
  result ? { ...result.wordings, icon: ICONS[result.wordings.tone] } : STATES[status];

export function badge(analysis) {
  const { tone, icon: name, short } = outcome(analysis);
  return h(`span.badge.${tone}`, icon(name), short);
}
