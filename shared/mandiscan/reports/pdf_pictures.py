"""Pictures for the PDF. Typst's inputs are text, so each goes as a JPEG inside an SVG."""

import base64
from typing import Any

import cv2
from numpy.typing import NDArray


def as_svg(pixels: NDArray[Any], marks: str = "") -> str:
    """`marks` are SVG elements to draw over it."""
    full_colour = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]  # for thin lines
    jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 88, *full_colour])[1]
    size = f'width="{pixels.shape[1]}" height="{pixels.shape[0]}"'
    link = f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}><image {size} href="{link}"/>{marks}</svg>'
