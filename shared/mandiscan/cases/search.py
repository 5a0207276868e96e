"""Finding a clinic's analyses, newest first, at a cost that does not grow with their number.

Each clinic has one sorted set of `term + id` strings. A term is the hash of a fact about an analysis, such as
its status or the beginning of a word of the patient's name. A search leaps between its terms' ranges.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from datetime import date
from functools import cache
from itertools import islice, product
from typing import Annotated, Literal
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from mandiscan.backend import keyspace
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction
from mandiscan.cases import search_days, search_words, views
from mandiscan.cases.records import CaseRecord, Record
from mandiscan.cases.search_days import FIRST_DAY, LAST_DAY
from mandiscan.cases.search_words import MAX_SEARCHED_CHARACTERS
from mandiscan.cases.stages import stage_of
from mandiscan.schemas.analysis import Status

Fact = tuple[str, object]

MAX_PAGE = 200
ARCHIVED_REFERRAL: Fact = ("archived_referral", True)
# Redis runs one script at a time, so a long search yields to other clients after this many seeks.
SEEKS_AT_ONCE = 2000

# ARGV: groups of terms (every group must match, by any of its terms), an upper bound on ids, how many are
# wanted, and a budget of seeks. Returns the ids, and the bound to go on from if the budget ran out.
_SEARCH = """
local groups, bound, wanted, seeks = cjson.decode(ARGV[1]), ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
local heads, found = {}, {}
local function newest(group)
  local best = ''
  for _, term in ipairs(group) do
    local head, edge, id = heads[term], string.sub(bound, 1, 1), string.sub(bound, 2)
    if not head or head > id or (head == id and edge == '(') then
      local hit = redis.call('ZREVRANGEBYLEX', KEYS[1], edge .. term .. id, '[' .. term, 'LIMIT', 0, 1)[1]
      head, seeks = hit and string.sub(hit, #term + 1) or '', seeks - 1
      heads[term] = head
    end
    if head > best then best = head end
  end
  return best
end
while #found < wanted do
  if seeks <= 0 then return {found, bound} end
  local agreed = true
  for i, group in ipairs(groups) do
    local id = newest(group)
    if id == '' then return {found, ''} end
    if i > 1 and '[' .. id ~= bound then agreed = false end
    bound = '[' .. id
  end
  if agreed then
    found[#found + 1] = string.sub(bound, 2)
    bound = '(' .. found[#found]
  end
end
return {found, ''}
"""


# pydantic alone would take a bare number, such as DICOM's 20240131, for a Unix time.
Day = Annotated[date, BeforeValidator(lambda day: date.fromisoformat(day) if isinstance(day, str) else day)]


_time_zones = cache(available_timezones)


def _known_zone(name: str) -> str:
    if name not in _time_zones():
        raise ValueError("it must be the name of a time zone, such as Europe/Warsaw")
    return name


class Browsing(BaseModel, extra="forbid"):
    """The filters that every list of analyses takes."""

    unit: str | None = Field(None, description="The id of an X-ray unit, as in `study.unit`.")
    q: str | None = Field(
        None,
        max_length=MAX_SEARCHED_CHARACTERS,
        description="Each word must begin a word of the patient's name or ID, or of the file's name. "
        "Case and accents are ignored.",
    )
    date_from: Day | None = Field(None, description="The study's date, or else the day it arrived.")
    date_to: Day | None = Field(None, description="Inclusive.")
    time_zone: Annotated[str, AfterValidator(_known_zone)] = Field(
        "UTC", description="In which the day of arrival is counted.", examples=["Europe/Warsaw"]
    )
    limit: int = Field(50, ge=1, le=MAX_PAGE)
    cursor: str | None = Field(None, pattern="^[0-9a-f]{32}$", description="`next` of the page before.")


class Search(Browsing):
    status: Status | None = None
    case_id: str | None = None
    study_uid: str | None = None
    patient_id: str | None = None
    patient_issuer: str | None = Field(None, description="Who gave `patient_id`. Two may give the same.")
    accession_number: str | None = None
    reference: str | None = None
    refer: bool | None = Field(
        None, description="Only results that do, or do not, refer the patient. A rejected one does not."
    )
    failing_delivery: Literal["true"] | None = Field(
        None, description="Only analyses whose last attempt at some destination failed."
    )
    current: Literal["true", "false", "all"] = Field(
        "true", description="`all` also lists the revisions that do not stand, and `false` only those."
    )


def _term(name: str, value: object) -> str:
    return hashlib.blake2b(f"{name}={value}".encode(errors="replace"), digest_size=8).hexdigest()


def terms(record: Record, case: CaseRecord) -> frozenset[str]:
    """After any change to these, raise `indexing.VERSION`, so that it reaches the stored records."""
    words = search_words.name_words(record.patient.name) | search_words.id_words(record.patient.id)
    words |= search_words.plain_words(record.file_name)
    facts: list[Fact] = [
        ("all", ""),
        ("current", record.stands),
        ("case_id", case.id),
        ("sender", record.sender),
        ("status", record.status),
        ("study_uid", record.study.uid),
        ("patient_id", record.patient.id),
        ("patient_issuer", record.patient.issuer),
        ("accession_number", record.study.accession_number),
        ("unit", record.study.unit.id if record.study.unit else None),
        ("reference", record.reference),
        ("refer", record.refers if record.result else None),
        *_deliveries_of(record, case),
        *_days_of(record),
        *_in_worklist(record, case),
        *(("word", word[: end + 1]) for word in words for end in range(len(word))),
    ]
    return frozenset(_term(name, value) for name, value in facts if value is not None)


def _deliveries_of(record: Record, case: CaseRecord) -> Iterator[Fact]:
    own = [] if record.superseded_by else [one for one in case.deliveries if one.analysis_id == record.id]
    undelivered = [one for one in own if one.state in ("pending", "failed")]
    yield from (("pending at", one.destination) for one in undelivered if one.state == "pending")
    yield from (("failing at", one.destination) for one in undelivered if one.error)
    if any(one.error for one in undelivered):
        yield "failing_delivery", "true"


def _days_of(record: Record) -> list[Fact]:
    if record.study.date:
        return [("date", period) for period in search_days.periods_holding(record.study.date)]
    return [("arrived", period) for period in search_days.periods_of_arrival(record.created_at)]


def _in_worklist(record: Record, case: CaseRecord) -> Iterator[Fact]:
    """Each choice of kind and unit has its own terms, so that a count is the length of one range."""
    if record.stands and case.from_archive and record.refers:
        yield ARCHIVED_REFERRAL
    follow_up = views.own_follow_up(record, case)
    if not (stage := stage_of(record, case, follow_up)):
        return
    due_on = follow_up.due_on if follow_up else None
    periods = search_days.periods_holding(max(due_on, FIRST_DAY).isoformat()) if due_on else ()
    kinds = (None, "cbct" if record.is_scan else "panoramic")
    for kind, unit in product(kinds, (None, record.study.unit and record.study.unit.id)):
        yield "stage", (stage, kind, unit)
        yield from (("due", (period, kind, unit)) for period in periods)


def update(tx: Transaction, record: Record, *, old: frozenset[str], new: frozenset[str]) -> None:
    if old - new:
        tx.write.zrem(keyspace.search_index(record.clinic), *(term + record.id for term in old - new))
    if new - old:
        tx.write.zadd(keyspace.search_index(record.clinic), {term + record.id: 0 for term in new - old})


def count(store: Store, clinic: str, groups: Sequence[Sequence[Fact]]) -> list[int]:
    """For each group, how many analyses have one of its facts. None must have two."""
    counting = store.redis.pipeline()
    for term in (_term(*fact) for group in groups for fact in group):
        counting.zlexcount(keyspace.search_index(clinic), f"[{term}", f"({term}g")  # an id is hexadecimal
    counts = iter(counting.execute())
    return [sum(islice(counts, len(group))) for group in groups]


def find(
    store: Store, clinic: str, search: Search, sender: str | None = None, any_of: Sequence[Fact] | None = None
) -> tuple[list[str], str | None]:
    """One page of ids, and the cursor of the next. With `sender`, only what that principal sent."""
    if search.refer is not None and search.status not in (None, "succeeded"):
        return [], None  # two large ranges that share nothing would be walked to their ends
    exact = search.model_dump(exclude=Browsing.model_fields.keys() - {"unit"}) | {"sender": sender}
    exact["current"] = {"true": True, "false": False, "all": None}[search.current]
    groups = [[_term(name, value)] for name, value in exact.items() if value not in (None, "")]
    if search.q and search.q.strip():
        groups += [[_term("word", word)] for word in search_words.typed_words(search.q) or [""]]
    if search.date_from or search.date_to:
        days = search.date_from or FIRST_DAY, search.date_to or LAST_DAY
        arrivals = search_days.arrival_periods_between(*days, ZoneInfo(search.time_zone))
        groups.append(
            [_term("date", period) for period in search_days.periods_between(*days)]
            + [_term("arrived", period) for period in arrivals]
        )
    if any_of is not None:
        groups.insert(0, [_term(*fact) for fact in any_of])
    query = json.dumps(groups or [[_term("all", "")]])

    ids: list[str] = []
    bound = f"({search.cursor or 'f' * 32}"
    while bound:
        wanted = search.limit + 1 - len(ids)
        found, bound = store.redis.eval(
            _SEARCH, 1, keyspace.search_index(clinic), query, bound, wanted, SEEKS_AT_ONCE
        )
        ids += found
    return ids[: search.limit], ids[search.limit - 1] if len(ids) > search.limit else None
