"""The stable codes of errors and warnings. Each is its name in lower case.

Fields that carry a code are plain strings, so that a client can read the codes of a later release.
"""

from enum import StrEnum, auto


class ErrorCode(StrEnum):
    # The files
    EMPTY_FILE = auto()
    DAMAGED_FILE = auto()
    UNREADABLE_FILE = auto()
    UNSUPPORTED_FORMAT = auto()
    UNSUPPORTED_COMPRESSION = auto()
    UNSUPPORTED_MODALITY = auto()
    ENCRYPTED_ARCHIVE = auto()
    NO_IMAGE = auto()
    TOO_LARGE = auto()
    TOO_MANY_FILES = auto()
    NESTED_TOO_DEEP = auto()
    SEVERAL_IMAGES = auto()
    SEVERAL_PATIENTS = auto()
    SEVERAL_SCANS = auto()
    WRONG_KIND = auto()
    IMPLAUSIBLE_SCALE = auto()

    # A panoramic radiograph
    NOT_PANORAMIC = auto()
    IMAGE_TOO_SMALL = auto()
    IMAGE_DISTORTED = auto()
    IMAGE_TURNED = auto()
    BORDER_NOT_VISIBLE = auto()
    CORTEX_NOT_FOUND = auto()
    SITE_MISPLACED = auto()

    # A scan
    NOT_JAW_SCAN = auto()
    NO_MANDIBULAR_BODY = auto()
    VOXELS_TOO_COARSE = auto()
    MISSING_SLICES = auto()
    CONFLICTING_SLICES = auto()
    UNEVEN_SLICES = auto()
    NOT_AXIAL = auto()
    TILTED_GANTRY = auto()
    UNKNOWN_GEOMETRY = auto()
    SERIES_INCOMPLETE = auto()

    # Why an instance from a PACS was skipped
    FILTERED = auto()
    INTRAORAL = auto()
    OTHER_BODY_PART = auto()
    OWN_REPORT = auto()
    REFORMATTED = auto()
    SCOUT = auto()
    ALREADY_CORRECTED = auto()
    REJECTION_NOTE = auto()
    REJECTED_IN_PACS = auto()

    # A reviewer's edits
    EDIT_UNUSABLE = auto()
    SCALE_UNKNOWN = auto()

    # Classifiers
    MODEL_NOT_FOUND = auto()
    MODEL_INVALID = auto()
    MODEL_INCOMPATIBLE = auto()
    MODEL_TOO_LARGE = auto()
    MODEL_WRONG_KIND = auto()
    MODEL_NAME_TAKEN = auto()
    MODEL_ACTIVE = auto()
    MODEL_BUILT_IN = auto()
    TOO_MANY_MODELS = auto()

    # The clinic's profile
    LOGO_INVALID = auto()

    # Cohorts, and tables of T-scores
    COHORT_INVALID = auto()
    COHORT_TOO_LARGE = auto()
    COHORT_TOO_SMALL = auto()
    COHORT_ONE_CLASS = auto()
    OUTCOME_MISSING = auto()
    REGION_COVERED = auto()
    REGION_OUTSIDE_JAW = auto()

    # Who may do what
    UNAUTHORIZED = auto()
    FORBIDDEN = auto()
    NO_ROLE = auto()
    LINK_EXPIRED = auto()
    NO_SUCH_KEY = auto()
    RATE_LIMITED = auto()

    # The request
    BAD_REQUEST = auto()
    INVALID_REQUEST = auto()
    INVALID_OPTIONS = auto()
    NOT_FOUND = auto()
    METHOD_NOT_ALLOWED = auto()
    UNSUPPORTED_MEDIA_TYPE = auto()
    MALFORMED_MULTIPART = auto()
    TRUNCATED_BODY = auto()
    BODY_TOO_LARGE = auto()
    UPLOAD_TOO_LARGE = auto()
    UPLOAD_STALLED = auto()
    TOO_MANY_PARTS = auto()
    NO_FILE = auto()
    NO_INSTANCES = auto()
    IDEMPOTENCY_KEY_REUSED = auto()

    # The state of an analysis, or of a clinic's settings
    NOT_ENDED = auto()
    NOT_CURRENT = auto()
    NO_SUCH_REPORT = auto()
    IMAGES_EXPIRED = auto()
    TOO_MANY_REVIEWS = auto()
    KEY_IN_USE = auto()
    TOO_MANY_KEYS = auto()
    TOO_MANY_UNITS = auto()
    TOO_MANY_DESTINATIONS = auto()
    TOO_MANY_SOURCES = auto()
    TOO_MANY_SCREENINGS = auto()
    SCREENING_ENDED = auto()
    SOURCE_UNAVAILABLE = auto()

    # The service
    INTERNAL_ERROR = auto()
    WORKER_LOST = auto()
    TIME_LIMIT = auto()
    MEMORY_LIMIT = auto()
    QUEUE_FULL = auto()
    NO_WORKER = auto()
    UPGRADING = auto()
    REPORT_NOT_READY = auto()
    PROVIDER_UNAVAILABLE = auto()
    REDIS_UNAVAILABLE = auto()
    STORAGE_UNAVAILABLE = auto()
    STORAGE_FULL = auto()
    SCRUB_FAILED = auto()


class WarningCode(StrEnum):
    # The files
    OTHER_IMAGES_IGNORED = auto()
    ORIENTATION_ASSUMED = auto()
    SLICE_ORDER_ASSUMED = auto()

    # The patient
    HEADER_CONTRADICTED = auto()
    CORRECTION_DELETED = auto()
    AGE_UNKNOWN = auto()
    YOUNG_PATIENT = auto()
    MALE_PATIENT = auto()
    ANTIRESORPTIVE = auto()

    # The classifier
    MODEL_NEEDS_RETRAINING = auto()

    # A panoramic radiograph
    ONE_SIDE_ONLY = auto()
    IMAGE_MIRRORED = auto()
    IMAGE_INVERTED = auto()
    SCALE_ESTIMATED = auto()
    SCALE_DOUBTFUL = auto()
    SCALE_IGNORED = auto()
    UNIT_SCALE_DOUBTFUL = auto()
    UNUSUAL_JAW_SIZE = auto()
    JAW_CUT_AT_THE_SIDES = auto()
    CORTEX_ERODED = auto()

    # A scan
    SERIES_INCOMPLETE = auto()
    UPSIDE_DOWN = auto()
    VOXEL_SIZE_DOUBTFUL = auto()
    SINGLE_SLICE = auto()
    PARTIAL_COVERAGE = auto()
    MIDLINE_NOT_SEEN = auto()
    MCW_NOT_MEASURED = auto()
