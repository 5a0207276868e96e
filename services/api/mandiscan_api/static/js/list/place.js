// Where a user is in each list, so that coming back from a study finds the same place.
// It is kept in memory for that user alone, and never in the address: a search names a patient.

const places = new Map();
let last;

/** `opened` is the index, in `items`, of the study that was last open. */
export function placeIn(me, href, title, search = {}) {
  const name = me.id + href;
  if (!places.has(name)) places.set(name, { owner: me.id, href, title, search, pages: 1, items: [] });
  return (last = places.get(name));
}

/** The list that a study was opened from, and its neighbours there. */
export function placeOf(me, analysis) {
  if (!last || last.owner !== me?.id) return { href: "#", title: "studies", at: -1 };
  const { href, title, items } = last;
  const at = items.findIndex(({ case_id }) => case_id === analysis.case_id);
  if (at < 0) return { href, title, at };
  if (analysis.current) items[at] = analysis;
  last.opened = at;
  return { href, title, at, total: items.length, previous: items[at - 1], next: items[at + 1] };
}
