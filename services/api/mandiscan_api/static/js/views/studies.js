// The clinic's studies, newest first, under the place where new ones go in.

import { hasEnded } from "../api.js";
import { button, problem, toggle, values } from "../controls.js";
import { fill, h } from "../dom.js";
import { day, isEstimated, KINDS, mm, moment, patientLine, SOURCES, studyTitle } from "../format.js";
import { icon } from "../icons.js";
import { badge } from "../outcomes.js";
import { may } from "../roles.js";
import { table } from "../table.js";
import { dropZone } from "../upload/drop-zone.js";

const PAGE_SIZE = 25;
const [TYPING_MS, BUSY_MS, IDLE_MS] = [200, 1000, 15000];

const COLUMNS = [
  {
    title: "Patient",
    cell: (item) => [
      h("a", { href: `#analysis=${item.id}` }, studyTitle(item)),
      h("small", patientLine(item.patient)),
    ],
  },
  {
    title: "Study",
    look: "roomy-only",
    cell: ({ result, study }) => [
      KINDS[result?.kind] ?? study.modality ?? "–",
      h("small", study.date && day(study.date)),
    ],
  },
  {
    title: "Received",
    look: "wide-only",
    cell: ({ created_at, source }) => [moment(created_at), h("small", SOURCES[source])],
  },
  {
    title: "Width",
    look: "number roomy-only",
    cell: ({ result }) =>
      result?.mcw ? [mm(result.mcw.mm), h("small", isEstimated(result.scale) && "Scale estimated")] : "–",
  },
  {
    title: "Result",
    cell: (item) => [badge(item), item.superseded_by && h("small", "Replaced by a newer result")],
  },
  { title: "Open", unseen: true, look: "roomy-only", cell: () => icon("forward") },
];

// Kept while a study is open, so that coming back finds the same list. Never in the address: it names a patient.
const search = {};

function filters(onChange) {
  const input = (name, attributes) => h("input", { name, value: search[name], ...attributes });
  const change = (changed, wait) => {
    Object.assign(search, changed);
    onChange(wait);
  };
  const form = h(
    "form.filters",
    {
      role: "search",
      autocomplete: "off",
      oninput: () => change(values(form), TYPING_MS),
      onsubmit: (event) => event.preventDefault(),
    },
    h(
      "label.search",
      icon("search"),
      input("q", {
        type: "search",
        maxlength: 64,
        placeholder: "Search by patient name or ID",
        "aria-label": "Search by patient",
      }),
    ),
    h("label", h("span.muted", "From"), input("date_from", { type: "date", max: "9999-12-31" })),
    h("label", h("span.muted", "To"), input("date_to", { type: "date", max: "9999-12-31" })),
    toggle("Referrals only", Boolean(search.refer), (refer) => change({ refer }, 0), { icon: "alert" }),
  );
  return form;
}

function emptyList() {
  const [title, advice] = Object.values(search).some(Boolean)
    ? ["No study matches", "Try the start of the name or ID, or widen the dates."]
    : ["No studies yet", "Uploads appear here, and so does everything that your PACS sends."];
  return h("div.empty", icon("search"), h("strong", title), h("p", advice));
}

export async function studies(context) {
  const { api, me, signal, show, open, fail } = context;
  const [list, message, more] = [h("div"), h("div"), h("div.more")];
  let [pages, latest, timer, shown] = [1, 0];

  const rowAttributes = (item) => ({
    class: item.superseded_by ? "opens replaced" : item.result?.diagnosis.refer ? "opens referral" : "opens",
    onclick: () => open(item),
  });

  async function load() {
    const items = [];
    let cursor;
    for (let page = 0; page < pages && cursor !== null; page++) {
      const answer = await api.get("analyses", { ...search, limit: PAGE_SIZE, cursor });
      items.push(...answer.items);
      cursor = answer.next;
    }
    return { items, cursor };
  }

  function draw({ items, cursor }) {
    // Drawing anew would take the keyboard's place from it, so an unchanged list is left alone.
    const state = JSON.stringify([
      search,
      cursor,
      items.map((item) => [item.id, item.status, item.superseded_by]),
    ]);
    if (state === shown) return;
    shown = state;
    const focused = list.querySelector("a:focus")?.hash;
    fill(list, items.length ? table(COLUMNS, items, rowAttributes) : emptyList());
    [...list.querySelectorAll("a")].find((link) => link.hash === focused)?.focus();
    fill(more, cursor && button("Show older studies", () => ((pages += 1), refresh())));
  }

  function refreshIn(wait) {
    clearTimeout(timer);
    timer = setTimeout(() => (document.hidden ? refreshIn(BUSY_MS) : refresh()), wait);
  }

  async function refresh() {
    const turn = ++latest;
    try {
      const loaded = await load();
      if (turn !== latest) return;
      fill(message);
      draw(loaded);
      refreshIn(loaded.items.every(hasEnded) ? IDLE_MS : BUSY_MS);
    } catch (error) {
      if (signal.aborted || error.status === 401) return fail(error);
      fill(message, problem(error.message, button("Try again", refresh)));
      refreshIn(IDLE_MS);
    }
  }

  function searchAnew(wait) {
    pages = 1;
    latest += 1;
    refreshIn(wait);
  }

  let searchForm = filters(searchAnew);

  // A search would hide the row of what has just been sent.
  function showSent() {
    if (Object.values(search).some(Boolean)) {
      for (const name of Object.keys(search)) delete search[name];
      searchForm.replaceWith((searchForm = filters(searchAnew)));
    }
    refresh();
  }

  signal.addEventListener("abort", () => clearTimeout(timer));
  show(
    h("h1", "Studies"),
    may(me, "submit") && dropZone(context, showSent),
    h("section.card.listing", searchForm, message, list, more),
  );
  await refresh();
}
