"""The name of every key and channel in Redis. Changing one needs a migration.

Celery's own lists are named after their queues: `panoramic`, `cbct` and `reports`.
"""

# Channels
DUE_CHANNEL = "due"
EVENTS_CHANNEL = "events"  # the id of each analysis that ends or is deleted, and the name of each new report

# The whole service
API_KEYS = "keys"
DIRECTORY = "directory"
FOLDER_BYTES = "folder-bytes"
USED_BYTES = "stored-bytes"
IMAGES_KEPT = "kept"  # ended analyses whose images are kept, by the time they ended
UNSCRUBBED = "unscrubbed"  # the number of deletions that the append-only file still shows
OUTCOME_COUNTS = "metrics:outcomes"
VERDICT_COUNTS = "metrics:verdicts"
DELIVERY_COUNTS = "metrics:deliveries"
REFUSAL_COUNTS = "metrics:refusals"
STAGE_TIMES = "metrics:stages"
WORKERS = "workers"
VERSIONS = "versions"  # how far the migrations and the indexes have got
MIGRATION_LOCK = "migrating"
RESTORING = "restoring"  # stands until a restore has finished


def analysis(id: str) -> str:
    return f"analysis:{id}"


def case(id: str) -> str:
    return f"case:{id}"


def search_index(clinic: str) -> str:
    return f"index:{clinic}"


def summaries(clinic: str) -> str:
    return f"summaries:{clinic}"


# These two begin as `summaries` does, so that they are dropped and rebuilt with it.
def scale_summaries(clinic: str) -> str:
    return f"{summaries(clinic)}:scales"


def latest_of_unit(clinic: str, unit_id: str) -> str:
    return f"{summaries(clinic)}:unit:{unit_id}"


def idempotency(clinic: str, digest: str) -> str:
    return f"idempotency:{clinic}:{digest}"


def waiting(queue: str, lane: str) -> str:
    return f"waiting:{queue}:{lane}"


def waiting_before_lanes(queue: str) -> str:
    return f"waiting:{queue}"


def lanes(queue: str) -> str:
    return f"lanes:{queue}"


def due(kind: str, lane: str = "") -> str:
    return f"due:{kind}:{lane}" if lane else f"due:{kind}"


def due_lanes(kind: str) -> str:
    return f"due-lanes:{kind}"


def due_claim(kind: str, key: str) -> str:
    return f"turn:{kind}:{key}"


def file_holds(folder: str) -> str:
    return f"holds:{folder}"


def folder_being_written(folder: str) -> str:
    return f"writing:{folder}"


def audit(clinic: str) -> str:
    return f"audit:{clinic}"


def audit_of_strangers(clinic: str) -> str:
    return f"audit:{clinic}:strangers"


def session(digest: str) -> str:
    return f"session:{digest}"


def probe(key: str) -> str:
    return f"probe:{key}"


def latest_skipped(clinic: str) -> str:
    return f"latest-skipped:{clinic}"


def links_ended(digest: str) -> str:
    return f"links-ended:{digest}"


def link(digest: str) -> str:
    return f"link:{digest}"


def clinic_setting(clinic: str, name: str) -> str:
    return f"clinic:{clinic}:{name}"


def model_files(clinic: str) -> str:
    return f"models:v1:{clinic}:files"


def model_infos(clinic: str) -> str:
    return f"models:v1:{clinic}:infos"


def active_models(clinic: str) -> str:
    return f"models:v1:{clinic}:active"


def series_openings(visit: str) -> str:
    return f"series:openings:{visit}"


def series_holds(visit: str) -> str:
    return f"series:holds:{visit}"


def series_opening(group: str) -> str:
    """Only 0.1.0 wrote this."""
    return f"series:opening:{group}"


def series_members(group: str) -> str:
    return f"series:open:{group}"


def series_closed(group: str) -> str:
    return f"series:closed:{group}"


def rejected(visit: str, digest: str) -> str:
    return f"rejected:{visit}:{digest}"


def image_holders(clinic: str, image_digest: str) -> str:
    return f"image:{clinic}:{image_digest}"


def notice(id: str) -> str:
    return f"notice:{id}"


def skipped(clinic: str, instance_uid: str) -> str:
    return f"skipped:{clinic}:{instance_uid}"


def delivery_lock(case_id: str, name: str) -> str:
    return f"delivering:{case_id}:{name}"


def paused_destination(clinic: str, name: str) -> str:
    return f"unreachable:{clinic}:{name}"


def screenings(clinic: str) -> str:
    return f"screenings:{clinic}"


def screening(id: str, part: str = "record") -> str:
    return f"screening:{id}:{part}"


def expected_moves(clinic: str) -> str:
    return f"moves:{clinic}"


def patient_lock(clinic: str, digest: int) -> str:
    return f"patient:{clinic}:{digest}"
