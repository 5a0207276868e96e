"""Which of a study's series are worth fetching, from the archive's answers alone. In doubt, one is."""

from dataclasses import dataclass, field

from pydicom import Dataset

from mandiscan.backend.store import Store
from mandiscan.cases import records, search
from mandiscan.cases.records import Record
from mandiscan.cases.subjects import origin_of
from mandiscan.pacs import skipped, triage
from mandiscan.pacs.archives.archive import Archive
from mandiscan.pacs.closing import OUR_FAULTS
from mandiscan.pacs.screenings.state import SeriesPlan, StudyPlan
from mandiscan.pacs.triage import Described
from mandiscan.reading.dicom import tags
from mandiscan.reading.dicom.roles import MIN_STACK
from mandiscan.reading.images import could_be_panoramic
from mandiscan.schemas.codes import ErrorCode

# What units label a panoramic or a CBCT scan as.
MODALITIES = ("PX", "DX", "CR", "RG", "CT", "OT", "SC", "XA")
MOST_SERIES = 5000  # some anonymisers give each slice a series
MOST_FILMS = 30  # a longer series is a scan, or no series of panoramics


@dataclass
class Choice:
    series: list[SeriesPlan] = field(default_factory=list)
    has_analysed: bool = False  # something was left out only because it has an analysis


def may_hold_ours(study: Dataset) -> bool:
    stated = tags.code(study, "ModalitiesInStudy").replace(",", " ").replace("\\", " ").split()
    return not stated or any(modality in MODALITIES for modality in stated)


def choose(store: Store, clinic: str, archive: Archive, study: StudyPlan) -> Choice:
    choice = Choice()
    modalities = [one.upper() for one in triage.FILTER.get(store, clinic).modalities]
    analysed = _analysed(store, clinic, study.uid)
    for uid, series in _series_of(archive, study).items():
        modality = tags.code(series, "Modality")
        if modality and (modality not in MODALITIES or (modalities and modality not in modalities)):
            continue
        if (said := triage.described_as(series, study.said)) == "other":
            continue
        plan = SeriesPlan(uid=uid, count=int(tags.positive(series, "NumberOfSeriesRelatedInstances") or 0))
        known = {one for record in analysed for one in _instances(record, uid)}
        files = sum(record.file_count for record in analysed if record.study.series_uid == uid)
        is_plain = plan.count == 1 and said == "panoramic"  # the usual case needs no more queries
        if 0 < plan.count <= max(len(known), files):
            choice.has_analysed = True
        elif is_plain or _narrow(store, clinic, archive, study.uid, plan, modality, said, known):
            choice.series.append(plan)
        else:
            choice.has_analysed |= bool(known)
    return choice


def _narrow(
    store: Store,
    clinic: str,
    archive: Archive,
    study_uid: str,
    plan: SeriesPlan,
    modality: str,
    said: Described,
    known: set[str],
) -> bool:
    """Fill in a plan from the series' instances. False if none is worth fetching."""
    keys = {"StudyInstanceUID": study_uid, "SeriesInstanceUID": plan.uid}
    answer = archive.find("IMAGE", keys, MOST_FILMS + 1 if plan.count <= MOST_FILMS else 1)
    is_whole = not answer.is_cut and len(answer.matches) >= max(plan.count, 1)
    is_scan = (modality == "CT" or said == "jaw") and max(plan.count, len(answer.matches)) > MOST_FILMS
    unseen = [uid for uid in answer.matches if not _was_skipped(store, clinic, uid)]
    if not is_whole and (is_scan or modality == "CT"):
        if known and not plan.count:  # with no count, nothing shows that the series has grown
            return False
        plan.probe = None if said else next(iter(unseen), None)
        return bool(unseen or said or not answer.matches)
    new = [uid for uid in unseen if uid not in known]
    if modality == "CT" and len(answer.matches) > MIN_STACK:
        return bool(new)
    is_alone = modality == "CT" and len(answer.matches) == 1  # it may hold a whole scan, or a slice of one
    wanted = [
        uid for uid in new if said == "panoramic" or is_alone or _may_be_panoramic(answer.matches[uid], said)
    ]
    if not is_whole:
        return bool(wanted) or max(plan.count, len(answer.matches)) <= MOST_FILMS
    plan.only = wanted if len(wanted) < len(answer.matches) else []
    return bool(wanted)


def _may_be_panoramic(instance: Dataset, said: Described) -> bool:
    rows, columns = (int(tags.positive(instance, keyword) or 0) for keyword in ("Rows", "Columns"))
    if tags.code(instance, "SOPClassUID") in triage.INTRAORAL_CLASSES:
        return False
    is_volume = said == "jaw" and (tags.number(instance, "NumberOfFrames") or 0) > MOST_FILMS
    return not (rows and columns) or could_be_panoramic((rows, columns)) or is_volume


def _series_of(archive: Archive, study: StudyPlan) -> dict[str, Dataset]:
    keys = {"StudyInstanceUID": study.uid}
    answer = archive.find("SERIES", keys, study.series_count or MOST_SERIES)
    series = dict(answer.matches)
    if len(series) < study.series_count or (answer.is_cut and not study.series_count):  # it is capped
        for modality in MODALITIES:
            series |= archive.find("SERIES", keys | {"Modality": modality}, MOST_SERIES).matches
    return series


def _analysed(store: Store, clinic: str, study_uid: str) -> list[Record]:
    """However they arrived. One that failed for no fault of its images does not count."""
    ids, _ = search.find(store, clinic, search.Search(study_uid=study_uid, limit=200))
    again = (*OUR_FAULTS, ErrorCode.SERIES_INCOMPLETE, ErrorCode.MISSING_SLICES)
    return [one for one in records.read_many(store, ids) if not (one.error and one.error.code in again)]


def _instances(record: Record, series_uid: str) -> list[str]:
    sources = origin.sources if (origin := origin_of(record)) else []
    return [uid for series in sources if series.series_uid == series_uid for uid in series.instance_uids]


def _was_skipped(store: Store, clinic: str, uid: str) -> bool:
    """The filter may have changed, and a scout says nothing of the slices beside it."""
    reason = skipped.find(store, clinic, uid)
    return reason is not None and reason.code not in (ErrorCode.FILTERED, ErrorCode.SCOUT)
