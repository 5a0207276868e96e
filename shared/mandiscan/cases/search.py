"""Finding a clinic's analyses, newest first, at a cost that does not grow with their number.

Each clinic has one sorted set of `term + id` strings. A term is the hash of a fact about an analysis, such as
its status or the beginning of a word of the patient's name. A search leaps between its terms' ranges.
"""

import hashlib
import json
import re
import unicodedata
from calendar import monthrange
from collections.abc import Iterator
from datetime import date, timedelta
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from mandiscan.backend import keyspace
from mandiscan.backend.store import Store
from mandiscan.backend.transactions import Transaction
from mandiscan.cases.records import CaseRecord, Record
from mandiscan.schemas.analysis import Status

# DICOM allows a name three groups of 64 characters.
MAX_SEARCHED_CHARACTERS = 200
FIRST_DAY, LAST_DAY = date(1900, 1, 1), date(2199, 12, 31)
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


class Search(BaseModel, extra="forbid"):
    status: Status | None = None
    case_id: str | None = None
    study_uid: str | None = None
    patient_id: str | None = None
    accession_number: str | None = None
    reference: str | None = None
    unit: str | None = Field(None, description="The id of an X-ray unit, as in `study.unit`.")
    q: str | None = Field(
        None,
        max_length=MAX_SEARCHED_CHARACTERS,
        description="Each word must begin a word of the patient's name or ID, or of the file's name. "
        "Case and accents are ignored.",
    )
    date_from: Day | None = Field(None, description="The study's date, or else the UTC day it arrived.")
    date_to: Day | None = Field(None, description="Inclusive.")
    refer: bool | None = Field(None, description="Only results that do, or do not, refer the patient.")
    current: Literal["true", "false", "all"] = Field(
        "true", description="`all` also lists the revisions that do not stand, and `false` only those."
    )
    limit: int = Field(50, ge=1, le=200)
    cursor: str | None = Field(None, pattern="^[0-9a-f]{32}$", description="`next` of the page before.")


def _term(name: str, value: object) -> str:
    return hashlib.blake2b(f"{name}={value}".encode(errors="replace"), digest_size=8).hexdigest()


def _words(text: str | None) -> list[str]:
    letters = unicodedata.normalize("NFKD", (text or "")[:MAX_SEARCHED_CHARACTERS]).casefold()
    return re.findall(r"[^\W_]+", "".join(c for c in letters if not unicodedata.combining(c)))


def terms(record: Record, case: CaseRecord) -> frozenset[str]:
    """After any change to these, raise `indexing.VERSION`, so that it reaches the stored records."""
    day = record.day
    words = _words(record.patient.name) + _words(record.patient.id) + _words(record.file_name)
    facts = [
        ("all", ""),
        ("current", record.current),
        ("case_id", case.id),
        ("sender", record.sender),
        ("status", record.status),
        ("study_uid", record.study.uid),
        ("patient_id", record.patient.id),
        ("accession_number", record.study.accession_number),
        ("unit", record.study.unit.id if record.study.unit else None),
        ("reference", record.reference),
        ("refer", record.result.diagnosis.refer if record.result else None),
        *(("date", period) for period in (day, day[:7], day[:4])),
        *(("word", word[: end + 1]) for word in words for end in range(len(word))),
    ]
    return frozenset(_term(name, value) for name, value in facts if value is not None)


def update(tx: Transaction, record: Record, *, old: frozenset[str], new: frozenset[str]) -> None:
    if old - new:
        tx.write.zrem(keyspace.search_index(record.clinic), *(term + record.id for term in old - new))
    if new - old:
        tx.write.zadd(keyspace.search_index(record.clinic), {term + record.id: 0 for term in new - old})


def _periods(first: date, last: date) -> Iterator[str]:
    """The fewest whole years, months and days that cover a range."""
    day, last = max(first, FIRST_DAY), min(last, LAST_DAY)
    while day <= last:
        year_end, month_end = date(day.year, 12, 31), day.replace(day=monthrange(day.year, day.month)[1])
        if (day.month, day.day) == (1, 1) and year_end <= last:
            period, end = day.isoformat()[:4], year_end
        elif day.day == 1 and month_end <= last:
            period, end = day.isoformat()[:7], month_end
        else:
            period, end = day.isoformat(), day
        yield period
        day = end + timedelta(days=1)


def find(
    store: Store, clinic: str, search: Search, sender: str | None = None
) -> tuple[list[str], str | None]:
    """One page of ids, and the cursor of the next. With `sender`, only what that principal sent."""
    if search.refer is not None and search.status not in (None, "succeeded"):
        return [], None  # two large ranges that share nothing would be walked to their ends
    exact = search.model_dump(exclude={"q", "date_from", "date_to", "limit", "cursor"}) | {"sender": sender}
    exact["current"] = {"true": True, "false": False, "all": None}[search.current]
    groups = [[_term(name, value)] for name, value in exact.items() if value not in (None, "")]
    if search.q and search.q.strip():
        groups += [[_term("word", word)] for word in _words(search.q) or [""]]
    if search.date_from or search.date_to:
        periods = _periods(search.date_from or FIRST_DAY, search.date_to or LAST_DAY)
        groups.append([_term("date", period) for period in periods])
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
