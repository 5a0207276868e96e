"""The overlay of either kind of image, with no server."""

import io
from typing import Any

from PIL import Image

from mandiscan.analysis import Examination, examine
from mandiscan.reading.images import Radiograph
from mandiscan.schemas.options import Options
from mandiscan.schemas.sources import as_sources


def overlay(source: Any, /, **options: Any) -> Image.Image:
    """Analyse as `mandiscan.analyse` does, and draw the result on the image.

    A notebook shows the picture as it is. It has `save`, and `numpy.asarray` gives its RGB pixels.
    """
    return Image.open(io.BytesIO(draw_overlay(examine(as_sources(source), Options(**options)))))


def draw_overlay(examination: Examination) -> bytes:
    """As a PNG file."""
    result, image = examination.result, examination.image
    # Each kind imports its own code: a panoramic should not pay for SciPy.
    if result.kind == "panoramic":
        from mandiscan.reports import panoramic_overlay

        assert isinstance(image, Radiograph)
        return panoramic_overlay.draw_overlay(image, result)
    from mandiscan.reports import cbct_overlay

    assert examination.evidence
    return cbct_overlay.draw_overlay(examination.evidence, result)
