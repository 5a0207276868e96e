"""Changes to a panoramic whose effect on the cortical width is known. Each keeps the file's 8 bits."""

import cv2
import numpy as np


def tilted(pixels, degrees=3):
    rows, columns = pixels.shape
    return cv2.warpAffine(
        pixels, cv2.getRotationMatrix2D((columns / 2, rows / 2), degrees, 1), (columns, rows)
    )


def as_jpeg(pixels, quality=80):
    return cv2.imdecode(
        cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_GRAYSCALE
    )


def with_gamma(pixels, gamma):
    return cv2.LUT(pixels, np.round(255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8))


def framed(pixels, grey=255):
    frame = cv2.copyMakeBorder(pixels, 120, 160, 200, 140, cv2.BORDER_CONSTANT, value=grey)
    return cv2.putText(frame, "DOE, JANE  70 kV 10 mA", (220, len(frame) - 60), 0, 2, 255 - grey, 4)


# Each gives the changed picture; the number is what it does to the size of a pixel.
HARMLESS = {
    "mirrored": (lambda pixels: cv2.flip(pixels, 1), 1),
    "gamma 0.7": (lambda pixels: with_gamma(pixels, 0.7), 1),
    "gamma 1.4": (lambda pixels: with_gamma(pixels, 1.4), 1),
    "tilted 3 degrees": (tilted, 1),
    "framed": (framed, 1),
    "0.6 of the size": (
        lambda pixels: cv2.resize(pixels, None, fx=0.6, fy=0.6, interpolation=cv2.INTER_AREA),
        1 / 0.6,
    ),
    "JPEG 80": (as_jpeg, 1),
}


def squeezed(pixels, lower_margin, width_px, factor):
    """Squeeze the cortex above one side's border by `factor`, and stretch the marrow above it to make up.

    The squeezed band is half as tall again as the cortex, so the warp has no kink at the margin.
    """
    x, y = np.transpose(lower_margin)
    columns = np.arange(int(1.4 * x.min() - 0.4 * x.max()), int(1.4 * x.max() - 0.4 * x.min()))
    border = np.polyval(np.polyfit(x, y, 2), columns)
    band = 1.5 * width_px
    height = border - np.arange(len(pixels))[:, None]
    shift = np.interp(height, [0, band * factor, 4 * band], [0, band * (1 - factor), 0])
    fade = np.interp(columns, np.linspace(columns[0], columns[-1], 9), [0, *[1] * 7, 0])
    rows, across = np.meshgrid(np.arange(len(pixels)), columns, indexing="ij")
    changed = pixels.copy()
    changed[:, columns] = cv2.remap(
        pixels, np.float32(across), np.float32(rows - shift * fade), cv2.INTER_LINEAR
    )
    return changed
