import numpy as np
import pytest

from benchmarks.accuracy import CALIBRATED_SETS, MM_PER_PX, as_it_is, load, load_readings, width_at
from benchmarks.panoramic_changes import squeezed
from mandiscan import Refusal, analyse
from tests.support.panoramics import measure


def test_widths_agree_with_the_model_labelled_readings(real_data):
    errors = np.array(
        [
            (width_at(as_it_is(path, "edges"), side, point) or np.inf) - width_mm
            for path, sides in load_readings(real_data).items()
            for side, (point, width_mm) in sides.items()
        ]
    )
    assert np.median(np.abs(errors)) <= 0.2
    assert np.mean(np.abs(errors) <= 0.5) >= 0.9
    assert abs(errors[np.isfinite(errors)].mean()) <= 0.15


def test_real_cortices_squeezed_thin_are_referred(real_data):
    referred = []
    for path in list(load_readings(real_data))[::3]:
        pixels = load(path)
        for side in as_it_is(path, "edges").sides.measured().values():
            pixels = squeezed(pixels, side.lower_margin, side.mcw_px, 2.2 / side.mcw_mm)
        referred.append(measure(pixels, mm_per_px=MM_PER_PX).diagnosis.refer)
    assert all(referred)


@pytest.mark.parametrize("folder", ["not-panoramic", "unmeasurable"])
def test_other_films_get_no_verdict(real_data, folder):
    for path in (real_data / folder).iterdir():
        with pytest.raises(Refusal):
            analyse(path)


def test_real_panoramics_cut_above_the_border_get_no_verdict(real_data):
    for path, sides in list(load_readings(real_data).items())[::3]:
        highest = min(y for (_, y), _ in sides.values())
        with pytest.raises(Refusal):
            measure(load(path)[: int(highest) - 90], mm_per_px=None)


def test_through_http_real_panoramics_get_a_width_on_both_sides(real_data, clinic):
    paths = [path for name in CALIBRATED_SETS for path in (real_data / "panoramic" / name).iterdir()]
    ids = [clinic.submit(path.read_bytes()).json()["id"] for path in paths]
    results = [clinic.ended(id)["result"] for id in ids]
    assert np.mean([bool(result and all(result["sides"].values())) for result in results]) >= 0.95
