// Line icons on a 24 px grid. Each stands beside words, or in a button that has a label.

import { svg } from "./dom.js";

const CIRCLE = "M12 3a9 9 0 1 0 0 18a9 9 0 0 0 0-18z";
const PATHS = {
  alert: "M12 3.5l9.5 16.5h-19zM12 10v4.5M12 17.3v.1",
  back: "M15 5l-7 7l7 7",
  check: `${CIRCLE}M8 12.3l2.8 2.8l5.2-5.6`,
  clock: `${CIRCLE}M12 7.5V12l3 2`,
  contrast: `${CIRCLE}M12 3v18M12 8h7.5M12 12h9M12 16h7.5`,
  cross: `${CIRCLE}M9 9l6 6M15 9l-6 6`,
  download: "M12 4v11M7.5 11l4.5 4.5l4.5-4.5M5 20h14",
  edit: "M4 20l1-4.5L16 4.5l3.5 3.5L8.5 19zM13.5 7l3.5 3.5",
  eye: "M2.5 12C5 7.5 8.2 5.5 12 5.5s7 2 9.5 6.5c-2.5 4.5-5.7 6.5-9.5 6.5S5 16.5 2.5 12zM12 9a3 3 0 1 0 0 6a3 3 0 0 0 0-6z",
  fit: "M4 9V4h5M20 9V4h-5M4 15v5h5M20 15v5h-5",
  folder: "M3 6h6l2 2.5h10V19H3z",
  forward: "M9 5l7 7l-7 7",
  history: "M4 12a8 8 0 1 0 2.5-5.8L4 8.5M4 4v4.5h4.5M12 8v4l3 2",
  info: `${CIRCLE}M12 11v5.5M12 7.7v.1`,
  keyboard: "M3 6h18v12H3zM7 10v.1M10.3 10v.1M13.7 10v.1M17 10v.1M8 14.3h8",
  level: `${CIRCLE}M8 12h8`,
  link: "M10 14a4 4 0 0 0 5.7 0l3.5-3.5a4 4 0 0 0-5.7-5.7L12.3 6M14 10a4 4 0 0 0-5.7 0l-3.5 3.5a4 4 0 0 0 5.7 5.7l1.2-1.2",
  minus: "M5 12h14",
  plus: "M5 12h14M12 5v14",
  question: `${CIRCLE}M9.4 9.5a2.6 2.6 0 1 1 3.7 2.4c-.7.4-1.1.9-1.1 1.8M12 16.7v.1`,
  reset: "M4 12a8 8 0 1 0 2.5-5.8L4 8.5M4 4v4.5h4.5",
  ruler: "M3 16L16 3l5 5L8 21zM7 12l2 2M10 9l2 2M13 6l2 2",
  search: "M11 4a7 7 0 1 0 0 14a7 7 0 0 0 0-14zM16 16l4.5 4.5",
  sun: "M12 8a4 4 0 1 0 0 8a4 4 0 0 0 0-8zM12 2.5v2M12 19.5v2M2.5 12h2M19.5 12h2M5.3 5.3l1.4 1.4M17.3 17.3l1.4 1.4M5.3 18.7l1.4-1.4M17.3 6.7l1.4-1.4",
  target: "M12 5a7 7 0 1 0 0 14a7 7 0 0 0 0-14zM12 2v6M12 16v6M2 12h6M16 12h6",
  trash: "M4 7h16M9 7V4h6v3M6.5 7l1 13h9l1-13M10 11v5M14 11v5",
  upload: "M12 16V5M7.5 9L12 4.5L16.5 9M5 15v5h14v-5",
};

export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
