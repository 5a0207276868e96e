"""What one upload may hold. Each limit is checked before the work that it bounds."""

from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal

MAX_BYTES = 4 * 2**30  # of all files, unpacked; a large CBCT is 1 GB
MAX_FILES = 20_000  # a fine scan has 1,500 slices, and a CD's viewer a few thousand files
MAX_ARCHIVES = 100  # each stays open
MAX_NESTING = 3  # ZIPs inside one another
MAX_PIXELS = 50_000_000  # of one image; a film scanned at 600 dpi has 25 million
MAX_IMAGE_BYTES = 8 * MAX_PIXELS  # four channels of 16 bits
MAX_SLICES = 5_000
MAX_VOXELS = 1_500_000_000  # 1,100 cubed fits
MAX_HEADER_BYTES = 32 * 2**20  # of one DICOM file; some vendors keep a raw image in a private tag
MAX_TOTAL_HEADER_BYTES = 128 * 2**20
MAX_HEADER_ELEMENTS = 2_000_000  # of all files; a slice has one or two hundred
MAX_HEADER_ITEMS = 200_000  # sequence items of all files; Enhanced CT has about 15 for each slice


def enforce_pixels(rows: int, columns: int) -> None:
    enforce(rows * columns, MAX_PIXELS, "pixels in one image")


def enforce(amount: float, limit: int, what: str, code: ErrorCode = ErrorCode.TOO_LARGE) -> None:
    if amount > limit:
        raise Refusal(
            code,
            f"The upload is past the limit of {limit:,} {what}. "
            "Send one panoramic or one scan, without anything else.",
        )
