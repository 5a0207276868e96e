"""From files as they really arrive to one `Radiograph` or one `Volume`."""

from collections.abc import Callable, Sequence

from mandiscan.reading.files.sources import unpacked
from mandiscan.reading.images import Radiograph, Volume
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.header import Header
from mandiscan.schemas.options import Options
from mandiscan.schemas.sources import Source

__all__ = ["Source", "read", "read_header"]


def read(
    sources: Sequence[Source],
    options: Options = Options(),  # noqa: B008 (it is frozen)
    *,
    on_header: Callable[[Header], None] = lambda header: None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Radiograph | Volume:
    """Read the one panoramic or the one scan in `sources`, or raise `Refusal`.

    A source is a file's bytes, or the path of a file, a folder or a ZIP. `on_header` hears whose images
    they are before any pixel is decoded. `on_progress` gets the share of a scan's slices read so far.
    """
    # Imported here, so that the API can use `tags` and `limits` without loading OpenCV.
    from mandiscan.reading.upload import read_upload

    with unpacked(sources) as files:
        return read_upload(files, options.kind, on_header, on_progress)


class _HeaderHeard(BaseException):
    """Stops reading. Not an Exception, which a reader would take for a damaged file."""


def read_header(sources: Sequence[Source], options: Options) -> Header:
    """What `read` would tell `on_header`, with no pixel decoded. Empty if reading does not get that far."""

    def stop(header: Header) -> None:
        raise _HeaderHeard(header)

    try:
        return read(sources, options, on_header=stop).header
    except _HeaderHeard as heard:
        header: Header = heard.args[0]
        return header
    except Refusal:
        return Header()
