"""What is drawn from a scan's evidence."""

import csv
import io

import cv2
import numpy as np
import pytest

from mandiscan.analysis import examine_image
from mandiscan.cbct import PAPER_FEATURES, evidence
from mandiscan.phantoms.cbct import Lesion, draw_jaw
from mandiscan.reports.cbct_lines import write_lines
from mandiscan.reports.cbct_overlay import REGION, SLICE_BOX, draw_overlay
from mandiscan.reports.cbct_viewer import describe_viewer, draw_arches, draw_slices
from mandiscan.schemas.results.cbct import Viewer


def analysed(*lesions):
    seen = examine_image(draw_jaw(voxel_mm=0.8, lesions=lesions).volume)
    return seen.evidence, seen.result


@pytest.fixture(scope="module")
def sick():
    return analysed(Lesion("sclerotic", -20, 9, height_mm=9))


def decoded(data, flags=cv2.IMREAD_GRAYSCALE):
    return cv2.imdecode(np.frombuffer(data, np.uint8), flags)


def test_the_overlay_rings_a_region_on_the_patients_right(sick):
    left, _, width, _ = SLICE_BOX
    ringed, plain = (
        (decoded(draw_overlay(*scan), cv2.IMREAD_COLOR)[:, : left + width] == REGION).all(axis=-1)
        for scan in (sick, analysed())
    )
    assert np.nonzero(ringed)[1].max() < left + width / 2
    assert not plain.any()


def test_the_viewer_leads_from_a_region_to_its_dense_bone(sick):
    viewer = Viewer.model_validate_json(describe_viewer(*sick))
    (region,) = viewer.regions
    frame = decoded(draw_slices(*sick)).reshape(len(viewer.slices), *viewer.slice_size_px[::-1])[region.slice]
    arch = decoded(draw_arches(*sick)).reshape(len(viewer.slices), *viewer.arch_size_px[::-1])[region.slice]
    column, scores = sum(region.columns) // 2, viewer.slices[region.slice].scores
    middle = arch[len(arch) // 2, :: arch.shape[1] // len(scores)].astype(int)
    assert frame[round(region.point[1]), round(region.point[0])] > 150
    assert middle[column] > middle[-1 - column] + 60
    assert scores[column] > viewer.threshold
    # A frame is tilted with the jaw, and its z is that of the chin.
    assert viewer.slices[region.slice].z_mm == pytest.approx(sick[1].regions[0].centre_mm[2], abs=4)


def test_the_table_of_lines_agrees_with_the_result(sick):
    result = sick[1]
    rows = list(csv.DictReader(io.StringIO(write_lines(*sick).decode())))
    for name in PAPER_FEATURES:
        assert np.mean([float(row[name]) for row in rows]) == pytest.approx(
            getattr(result.features, name), abs=1e-3
        )
    in_region = [row for row in rows if row["region"] == "1"]
    assert max(float(row["score"]) for row in in_region) == pytest.approx(result.regions[0].score, abs=1e-3)
    assert np.mean([float(row["x_mm"]) for row in in_region]) == pytest.approx(
        result.regions[0].centre_mm[0], abs=2
    )


def test_evidence_of_another_version_is_refused(sick, monkeypatch):
    monkeypatch.setattr(evidence, "VERSION", evidence.VERSION + 1)
    with pytest.raises(ValueError, match="version"):
        draw_overlay(*sick)
