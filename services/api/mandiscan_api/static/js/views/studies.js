// The clinic's studies, newest first, under the place where new ones go in.

import { empty, toggle } from "../controls.js";
import { h } from "../dom.js";
import { dateFilters, filterForm, patientFilter } from "../list/filters.js";
import { listing } from "../list/listing.js";
import { placeIn } from "../list/place.js";
import { may } from "../roles.js";
import { dropZone } from "../upload/drop-zone.js";

export async function studies(context) {
  const { me, show } = context;
  const place = placeIn(me, "#", "studies");
  const { search } = place;
  const isSearching = () => Object.values(search).some(Boolean);
  const list = listing(context, "analyses", place, {
    empty: () =>
      isSearching()
        ? empty("search", "No study matches", "Try the start of the name or ID, or widen the dates.")
        : empty(
            "search",
            "No studies yet",
            "Uploads appear here, and so does everything that your PACS sends.",
          ),
  });

  function onlyReferrals(refer) {
    search.refer = refer;
    list.searchAnew();
  }
  const filters = () =>
    filterForm(
      search,
      list.searchAnew,
      patientFilter(search),
      dateFilters(search),
      toggle("Referrals only", Boolean(search.refer), onlyReferrals, { icon: "alert" }),
    );
  let searchForm = filters();

  // A search would hide the row of what has just been sent.
  function showSent() {
    if (isSearching()) {
      for (const name of Object.keys(search)) delete search[name];
      searchForm.replaceWith((searchForm = filters()));
    }
    list.refresh();
  }

  show(
    h("h1", "Studies"),
    may(me, "submit") && dropZone(context, showSent),
    h("section.card.listing", searchForm, list.elements),
  );
  await list.refresh();
}
