"""What a caller may hand over as an image: paths, bytes, and objects that become a file's bytes."""

import io
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeAlias

from mandiscan.schemas.codes import ErrorCode
from mandiscan.schemas.errors import Refusal

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from PIL.Image import Image
    from pydicom import Dataset

Source = str | os.PathLike[str] | bytes
AnySource: TypeAlias = "Source | bytearray | memoryview | IO[bytes] | NDArray[Any] | Image | Dataset"

# ZIPs by content, but parts of a CD's viewer or office documents.
_NOT_ARCHIVES = (".jar", ".war", ".apk", ".docx", ".xlsx", ".pptx", ".odt", ".ods", ".xps")


def as_sources(source: "AnySource | Sequence[AnySource]") -> Sequence[Source]:
    """One source or several, each as a path or as bytes, so that all are read in the same way."""
    is_several = isinstance(source, Sequence | Iterator) and not (
        isinstance(source, str | bytes | bytearray | memoryview) or hasattr(source, "read")
    )
    given: Any = source if is_several else [source]
    return [_as_source(one) for one in given]


def _as_source(one: Any) -> Source:
    # By what each can do: asking for its class would import its library.
    if isinstance(one, str | bytes | os.PathLike):
        return one
    if isinstance(one, bytearray | memoryview):
        return bytes(one)
    if hasattr(one, "save_as"):
        return _dataset_bytes(one)
    if hasattr(one, "read"):
        return _stream_bytes(one)
    if hasattr(one, "affine") and hasattr(one, "to_bytes"):  # nibabel's
        return bytes(one.to_bytes())
    if hasattr(one, "getexif"):  # Pillow's. As an array it would lose its palette and its rotation
        from PIL.ImageOps import exif_transpose

        upright = exif_transpose(one)
        return _array_bytes(upright if upright.mode.startswith(("I", "F")) else upright.convert("L"))
    if hasattr(one, "__array__"):
        return _array_bytes(one)
    raise TypeError(
        f"An image cannot be a {type(one).__name__}. "
        "Give a path, bytes, a binary file, an array or a pydicom data set, or a list of these."
    )


def _stream_bytes(stream: Any) -> bytes:
    if isinstance(stream.read(0), str):
        raise Refusal(ErrorCode.UNREADABLE_FILE, 'The file was opened as text. Open it with the mode "rb".')
    if getattr(stream, "seekable", bool)():
        stream.seek(0)
    whole = io.BytesIO()
    shutil.copyfileobj(stream, whole)
    return whole.getvalue()


def _dataset_bytes(dataset: Any) -> bytes:
    if "Rows" in dataset and "PixelData" not in dataset:
        raise Refusal(ErrorCode.NO_IMAGE, "The data set has no pixels. Read it without `stop_before_pixels`.")
    has_syntax = "TransferSyntaxUID" in getattr(dataset, "file_meta", ())
    encoding = {} if has_syntax or None not in dataset.original_encoding else {"implicit_vr": True}
    file = io.BytesIO()
    dataset.save_as(file, **encoding)
    return file.getvalue()


def _array_bytes(array: Any) -> bytes:
    """(rows, columns), or with up to four channels last, as an uncompressed grey TIFF."""
    import numpy as np
    from PIL import Image

    pixels = np.asarray(array)
    if pixels.ndim == 3 and pixels.shape[2] <= 4:
        pixels = pixels[..., int(pixels.shape[2] > 2)]  # green is in the middle of RGB and of BGR
    if pixels.ndim > 2:
        raise Refusal(
            ErrorCode.UNKNOWN_GEOMETRY,
            "An array has no voxel size or orientation. Give a scan as DICOM data sets or a nibabel image.",
        )
    if pixels.ndim < 2 or not pixels.size or pixels.dtype.kind not in "iuf":
        raise Refusal(ErrorCode.NO_IMAGE, "The array is not a picture: it needs rows and columns of numbers.")
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = pixels.astype(np.float32)
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "TIFF")
    return file.getvalue()


def unreadable(error: OSError) -> Refusal:
    return Refusal(ErrorCode.UNREADABLE_FILE, f"A file or folder cannot be opened: {error.strerror}.")


def is_clutter(name: str) -> bool:
    """Whether a file in a folder or ZIP is an operating system's or a program's own."""
    parts = name.replace("\\", "/").split("/")
    return "__MACOSX" in parts or parts[-1].startswith("._") or name.lower().endswith(_NOT_ARCHIVES)


def is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (`Path.is_dir` raises where it may not look)


def paths_of(source: str | os.PathLike[str]) -> Iterator[Path]:
    """A file, or a tree's regular files in a fixed order, and then any folders that could not be listed."""
    folder = Path(source)
    if not is_folder(folder):
        yield folder
        return
    errors: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=errors.append):
        folders.sort()
        for path in (Path(parent, name) for name in sorted(names)):
            if not is_clutter(str(path.relative_to(folder))) and path.is_file():
                yield path
    yield from (Path(error.filename) for error in errors)
