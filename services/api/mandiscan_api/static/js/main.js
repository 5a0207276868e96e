// Signs in, and shows the view that the address's fragment names.
// A fragment never leaves the browser, which keeps the key of a sign-in link out of every log.

import { connect } from "./api.js";
import { topBar } from "./bar.js";
import { button, problem } from "./controls.js";
import { fill, h } from "./dom.js";
import { endSession, returnFromProvider, watchExpiry } from "./provider.js";
import { forgetKey, isSession, savedKey, saveKey } from "./session.js";
import { takeDrops } from "./upload/drop-zone.js";
import { forgetUploads } from "./upload/notes.js";
import { archive } from "./views/archive.js";
import { figures } from "./views/figures.js";
import { settings } from "./views/settings.js";
import { KEY_REFUSED, SESSION_ENDED, signIn } from "./views/sign-in.js";
import { studies } from "./views/studies.js";
import { study } from "./views/study.js";
import { units } from "./views/units.js";
import { worklist } from "./views/worklist.js";

const VIEWS = { archive, worklist, figures, units, settings, studies };
const [bar, view] = ["bar", "view"].map((id) => document.getElementById(id));
const open = (analysis) => (location.hash = `analysis=${analysis.id}`);
const closeDialogs = () => document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
let leaving = new AbortController();

function leave() {
  if (isSession(savedKey())) endSession(savedKey());
  forgetUploads();
  forgetKey();
  location.replace(location.pathname); // a fresh page keeps nothing of the last user's
}

// Each tab keeps its own key, so each must be told. A tab that shows a link has none.
const tabs = new BroadcastChannel("mandiscan.sign-out");
tabs.onmessage = () => (bar.querySelector("nav") ? leave() : forgetKey());

function signOut() {
  tabs.postMessage(null);
  leave();
}

function currentPlace() {
  const place = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));
  if (place.has("key")) {
    if (place.get("key") !== savedKey()) forgetUploads();
    saveKey(place.get("key"));
    place.delete("key");
    history.replaceState(null, "", place.size ? `#${place}` : location.pathname);
  }
  return place;
}

async function route() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const place = currentPlace();
  const token = place.get("token");
  const key = token ? null : savedKey();
  const api = connect({ key, token }, signal);
  const show = (...content) => signal.aborted || fill(view, content);

  function fail(error) {
    if (signal.aborted) return;
    if (error.status === 401 && key) {
      forgetUploads();
      forgetKey();
      closeDialogs();
      fill(bar);
      show(signIn(route, isSession(key) ? SESSION_ENDED : KEY_REFUSED));
      leaving.abort(); // or another refused request would draw the form again, without the reason
    } else {
      const back = key && place.has("analysis") && h("a.button", { href: "#" }, "All studies");
      const actions = h("div.row", button("Try again", route, { look: "primary" }), back);
      show(h("section.card.alone", h("h1", "This cannot be shown"), problem(error.message), actions));
    }
  }

  closeDialogs();
  fill(view);
  if (!key && !token) {
    fill(bar);
    return show(signIn(route));
  }
  try {
    const me = key && (await api.get("me"));
    const section = Object.keys(VIEWS).find((name) => place.has(name)) ?? "studies";
    fill(bar, topBar(me, place.has("analysis") ? null : section, signOut));
    view.focus({ preventScroll: true });
    const context = { api, me, signal, show, open, fail };
    takeDrops(context);
    watchExpiry(context, route);
    if (place.has("analysis")) await study(context, encodeURIComponent(place.get("analysis")));
    else await VIEWS[section](context);
  } catch (error) {
    fail(error);
  }
}

// The browser would leave the page to show a file that is dropped on it.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());
addEventListener("hashchange", route);
returnFromProvider().then(route, (error) => fill(view, signIn(route, error.message)));
