import { h } from "../dom.js";

/** A settings screen's title, what it is for, and its main action. */
export const heading = (title, purpose, action) =>
  h("div.heading", h("div.words", h("h2", title), h("p.muted", purpose)), action);
