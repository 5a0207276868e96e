// Each set of frames comes as one tall picture, so stepping through them needs no request.

import { svg } from "../dom.js";
import { picture } from "../stage.js";

export const viewBox = ([width, height], frame = 0) => `-0.5 ${frame * height - 0.5} ${width} ${height}`;

export function frames(url, [width, height], count) {
  const element = svg("svg", { x: -0.5, y: -0.5, width, height }, picture(url, [width, height * count]));
  let shown;
  function show(frame) {
    // The browser would draw the picture again even for the same value.
    if (frame !== shown) element.setAttribute("viewBox", viewBox([width, height], (shown = frame)));
  }
  return { element, show };
}
