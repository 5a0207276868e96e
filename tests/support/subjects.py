"""Ended analyses with made-up results, to report on."""

from datetime import UTC, datetime

import cv2
import numpy as np

from mandiscan.judging.judge import judge
from mandiscan.panoramic.cutoffs import NORMALS
from mandiscan.reports.subject import Subject
from mandiscan.schemas.header import Header, Patient, Study
from mandiscan.schemas.results.cbct import CbctFindings
from mandiscan.schemas.results.findings import Failure
from mandiscan.schemas.results.panoramic import PanoramicFindings

OVERLAY = cv2.imencode(".png", np.random.default_rng(0).integers(0, 255, (90, 160, 3), np.uint8))[1].tobytes()
SCALE = {"mm_per_px": 0.1, "source": "dicom", "detail": "From the file's own calibration."}
MODEL = {"name": "cutoffs", "trained_on": "Published limits"}
PATIENT = Patient(age=67, sex="F")
REFUSAL = Failure(code="border_not_visible", detail="The jaw's lower border is cut off.")


def panoramic_result(warnings=(), patient=PATIENT, mm=2.41):
    side = {
        "mcw_mm": mm,
        "mcw_px": 24.1,
        "site": (800, 1000),
        "lower_margin": [(736 + n, 1000) for n in range(NORMALS)],
        "upper_margin": [(736 + n, 976 if n else 970) for n in range(NORMALS)],
        "widths_mm": [{0: 3.0, 64: 2.4}.get(n, 2.5) for n in range(NORMALS)],
        "kept": [n > 0 for n in range(NORMALS)],
        "hac": {"k": 2, "kept": NORMALS - 1, "total": NORMALS},
    }
    findings = PanoramicFindings(
        size_px=(2320, 1120),
        method="edges",
        scale=SCALE,
        mcw={"mm": mm, "interval_mm": (round(mm - 0.31, 2), round(mm + 0.29, 2))},
        sides={"right": side, "left": None},
        features={"mean": mm, "variance": 0.04, "skewness": 1 / 3, "kurtosis": -1e-7 / 3},
        warnings=[{"code": "warning", "detail": detail} for detail in warnings],
    )
    return judge(findings, patient)


def scan_result(regions=2, warnings=(), mcw=None):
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
    statistics = CbctFindings.model_fields["features"].annotation.model_fields
    findings = CbctFindings(
        scale=SCALE,
        slices_analysed=41,
        features=dict.fromkeys(statistics, 0.5),
        regions=[region] * regions,
        mcw=mcw,
        coverage=coverage,
        cortex_share=0.3,
        marked_by=MODEL | {"score": 0.93},
        warnings=[{"code": "warning", "detail": detail} for detail in warnings],
    )
    return judge(findings, PATIENT)


def subject(result, *, id="a1", name="Doe^Jane", patient_id="P1", **more):
    header = Header(
        patient=Patient(id=patient_id, name=name, age=67, sex="F"), study=Study(date="2026-03-04")
    )
    return Subject(
        id, datetime(2026, 3, 4, 12, tzinfo=UTC), header, result, None if result else REFUSAL, **more
    )
