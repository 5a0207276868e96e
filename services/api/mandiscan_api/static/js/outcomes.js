// How each state and verdict is worded. Each has its own words and icon, so colour is never the only sign.

import { h } from "./dom.js";
import { icon } from "./icons.js";

const OUTCOMES = {
  queued: { tone: "quiet", icon: "clock", short: "Waiting" },
  running: { tone: "quiet", icon: "clock", short: "Analysing" },
  failed: { tone: "quiet", icon: "cross", short: "No result" },
  low_bmd_suspected: {
    tone: "refer",
    icon: "alert",
    short: "Refer for DXA",
    title: "Low bone density suspected",
    next: "Refer for a bone density scan (DXA).",
  },
  intermediate: {
    tone: "middle",
    icon: "level",
    short: "Intermediate",
    title: "Intermediate result",
    next: "No referral on width alone. Weigh the patient's other risk factors.",
  },
  no_thinning: {
    tone: "clear",
    icon: "check",
    short: "No thinning",
    title: "No cortical thinning",
    next: "No referral on this radiograph.",
  },
  inconclusive: {
    tone: "unsure",
    icon: "question",
    short: "Inconclusive",
    title: "Inconclusive",
    next: "Do not read this as a negative result.",
  },
  not_applicable: {
    tone: "quiet",
    icon: "info",
    short: "Not applicable",
    title: "Screening does not apply",
    next: "The width is given for information only.",
  },
  bone_changes_suspected: {
    tone: "refer",
    icon: "alert",
    short: "Review regions",
    title: "Bone changes to review",
    next: "Review each region beside the clinical findings.",
  },
  no_bone_changes: {
    tone: "clear",
    icon: "check",
    short: "No bone changes",
    title: "No bone changes found",
    next: "No region to review in the part that was examined.",
  },
};

export const outcome = ({ status, result }) => OUTCOMES[result?.diagnosis.label ?? status];

export function badge(analysis) {
  const { tone, icon: name, short } = outcome(analysis);
  return h(`span.badge.${tone}`, icon(name), short);
}
