"""Ended analyses with made-up results, to report on."""

from datetime import UTC, datetime

import cv2
import numpy as np

from mandiscan.reports.subject import Subject
from mandiscan.schemas.header import Header, Patient, Study
from mandiscan.schemas.results.cbct import CbctResult
from mandiscan.schemas.results.findings import Failure
from mandiscan.schemas.results.panoramic import PanoramicResult

OVERLAY = cv2.imencode(".png", np.random.default_rng(0).integers(0, 255, (90, 160, 3), np.uint8))[1].tobytes()
SCALE = {"mm_per_px": 0.1, "source": "dicom", "detail": "From the file's own calibration."}
MODEL = {"name": "cutoffs", "trained_on": "Published limits"}
REFUSAL = Failure(code="border_not_visible", detail="The jaw's lower border is cut off.")


def panoramic_result(label="low_bmd_suspected", warnings=()):
    side = {
        "mcw_mm": 2.41,
        "mcw_px": 24.1,
        "site": (800, 1000),
        "lower_margin": [(790, 1000), (800, 1000)],
        "upper_margin": [(790, 970), (800, 976)],
        "widths_mm": [3.0, 2.4],
        "kept": [False, True],
        "hac": {"k": 2, "kept": 1, "total": 2},
    }
    return PanoramicResult(
        size_px=(2320, 1120),
        method="edges",
        scale=SCALE,
        mcw={"mm": 2.41, "interval_mm": (2.1, 2.7)},
        sides={"right": side, "left": None},
        features={"mean": 2.41, "variance": 0.04, "skewness": 1 / 3, "kurtosis": -1e-7 / 3},
        diagnosis={"label": label, "refer": label == "low_bmd_suspected", "summary": "Thin.", "model": MODEL},
        warnings=[{"code": "warning", "detail": detail} for detail in warnings],
    )


def scan_result(regions=2, warnings=()):
    region = {
        "type": "sclerotic",
        "side": "left",
        "centre_mm": (18.2, -31, 12.4),
        "length_mm": 7.5,
        "score": 0.93,
    }
    region |= {"place": "molar", "arch_mm": 35, "height_mm": 6, "cortical_breach": False}
    coverage = {
        "share": 1,
        "right_mm": 60,
        "left_mm": 60,
        "height_mm": 20,
        "enough": True,
        "detail": "All of it.",
    }
    statistics = CbctResult.model_fields["features"].annotation.model_fields
    return CbctResult(
        scale=SCALE,
        slices_analysed=41,
        features=dict.fromkeys(statistics, 0.5),
        regions=[region] * regions,
        mcw=None,
        coverage=coverage,
        cortex_share=0.3,
        diagnosis={
            "label": "bone_changes_suspected" if regions else "no_bone_changes",
            "refer": bool(regions),
            "summary": "Regions to review.",
            "model": MODEL | {"score": 0.93},
        },
        warnings=[{"code": "warning", "detail": detail} for detail in warnings],
    )


def subject(result, *, id="a1", name="Doe^Jane", patient_id="P1", **more):
    header = Header(
        patient=Patient(id=patient_id, name=name, age=67, sex="F"), study=Study(date="2026-03-04")
    )
    return Subject(
        id, datetime(2026, 3, 4, 12, tzinfo=UTC), header, result, None if result else REFUSAL, **more
    )
