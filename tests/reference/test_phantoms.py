"""Stored results for a few phantoms, so that a change in a result is always a choice.

To accept a change, run `python -m tests.reference.test_phantoms`, and read the difference before committing.
"""

import json
from pathlib import Path

import pytest

from mandiscan.analysis import examine_image
from mandiscan.phantoms.cbct import Lesion, draw_jaw
from mandiscan.phantoms.panoramic import draw_panoramic
from mandiscan.reading.images import Radiograph
from mandiscan.schemas.options import Options

STORED = Path(__file__).with_name("phantoms.json")
# Processors differ in their last digits, and that can move one width between HAC's clusters.
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 0.02, 0.02


def panoramic(width_mm, **options):
    image = Radiograph(draw_panoramic(width_mm, mm_per_px=0.12).pixels)
    return examine_image(image, Options(age=67, sex="F", **options))


CASES = {
    "thin cortex": lambda: panoramic(2.2, mm_per_px=0.12, weight_kg=52),
    "thick cortex, judged by the SVM": lambda: panoramic(4.6, mm_per_px=0.12, model="hac-svm-simulated"),
    "no scale": lambda: panoramic(3.2),
    "healthy scan": lambda: examine_image(draw_jaw(voxel_mm=0.8).volume),
    "scan with sclerosis": lambda: examine_image(
        draw_jaw(voxel_mm=0.6, lesions=[Lesion("sclerotic", 30)]).volume
    ),
}


def outputs(case):
    result = CASES[case]().result
    found = {"label": result.diagnosis.label, "warnings": " ".join(each.code for each in result.warnings)}
    for each in result.measurements:
        name = each.code + (f" {each.region}" if each.region else "")
        found[name] = each.value
        if each.interval:
            found[f"{name} from"], found[f"{name} to"] = each.interval
    return found


@pytest.mark.parametrize("case", CASES)
def test_the_result_is_the_stored_one(case):
    expected = {
        name: pytest.approx(value, RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE)
        if isinstance(value, float)
        else value
        for name, value in json.loads(STORED.read_text())[case].items()
    }
    assert outputs(case) == expected, __doc__


if __name__ == "__main__":
    STORED.write_text(json.dumps({case: outputs(case) for case in CASES}, indent=1) + "\n")
