import csv

import numpy as np
import pytest

from benchmarks.accuracy import MM_PER_PX, as_it_is, load, load_readings, width_at
from benchmarks.panoramic_changes import squeezed
from benchmarks.panoramic_results import measure as measure_or_none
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


def test_a_burnt_out_border_is_refused(real_data):
    with pytest.raises(Refusal, match="cannot be made out"):
        analyse(real_data / "panoramic/asuncion/172.jpg")


def tufts(real_data, number):
    return analyse(real_data / f"panoramic/tufts/{number}.jpg", mm_per_px=0.144)


@pytest.mark.parametrize(("number", "side"), [(60, "left"), (808, "right")])
def test_a_plate_gives_no_width(real_data, number, side):
    assert side not in tufts(real_data, number).sides.measured()


def test_part_of_one_side_beside_a_burnt_out_border_gives_no_verdict(real_data):
    assert tufts(real_data, 628).diagnosis.label == "inconclusive"


def test_the_chin_rest_is_not_traced(real_data):
    assert all(side.site[1] < 825 for side in tufts(real_data, 487).sides.measured().values())


@pytest.mark.parametrize(("number", "corner_x"), [(473, 640), (110, 600)])
def test_the_site_keeps_behind_the_corner_of_a_wide_chin(real_data, number, corner_x):
    assert tufts(real_data, number).sides.right.site[0] < corner_x - 30


@pytest.mark.parametrize(("number", "midline_x"), [(289, 815), (813, 825)])
def test_a_missed_condyle_moves_no_site_to_the_chin(real_data, number, midline_x):
    sides = tufts(real_data, number).sides
    assert min(midline_x - sides.right.site[0], sides.left.site[0] - midline_x) > 90


def test_streaks_across_a_cortex_are_not_its_margin(real_data):
    result = analyse(real_data / "panoramic/adolescent/02.jpg")
    assert not result.diagnosis.refer
    assert all(min(side.widths_mm) > 1.8 for side in result.sides.measured().values())


def test_the_edge_of_the_field_is_not_traced(real_data):
    result = analyse(real_data / "field-cases/reconstructed-cut-chin.dcm")
    assert all(side.mcw_mm > 3 for side in result.sides.measured().values())


def test_the_toothless_are_measured_and_children_are_not_referred(real_data):
    with (real_data / "panoramic/tufts-teeth.csv").open() as table:
        rows = list(csv.DictReader(table))

    def labels(rows):
        results = (
            measure_or_none(load(real_data / "panoramic" / row["file"]), mm_per_px=0.144) for row in rows
        )
        return [result and result.diagnosis.label for result in results]

    toothless = labels(row for row in rows if int(row["permanent_teeth"]) < 10)
    assert toothless.count(None) + toothless.count("not_applicable") <= 0.1 * len(toothless)
    children = labels(row for row in rows if int(row["primary_teeth"]))
    assert children.count("low_bmd_suspected") <= 0.06 * len(children)


@pytest.mark.parametrize("above_px", [10, 20, 40])
def test_a_cut_padded_with_black_is_not_traced_where_the_bone_is_dark(real_data, above_px):
    pixels = load(real_data / "panoramic/abdi/105.jpg")
    sides = measure(pixels, mm_per_px=MM_PER_PX).sides.measured().values()
    pixels[int(min(y for side in sides for _, y in side.lower_margin)) - above_px :] = 0
    with pytest.raises(Refusal):
        measure(pixels, mm_per_px=None)
