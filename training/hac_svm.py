"""Train `hac-svm-simulated` on phantoms whose widths follow published groups.

    python -m training.hac_svm

Run it again whenever the tracing changes.
"""

import csv
import tempfile
from pathlib import Path
from statistics import NormalDist

import numpy as np

from mandiscan.classifiers.catalogue import SHIPPED_FOLDER
from mandiscan.cohorts.evaluation import Tuning, train
from mandiscan.cohorts.loading import load_cohort
from mandiscan.cohorts.summary import describe_training
from mandiscan.panoramic.pipeline import measure_radiograph
from mandiscan.phantoms.panoramic import draw_panoramic
from mandiscan.reading.images import Radiograph
from mandiscan.runtime.parallel import in_parallel
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.options import Options

NAME = "hac-svm-simulated"
GROUPS = [
    # A Thai study of 300 (Open Dentistry Journal, 2024).
    ("osteoporosis", NormalDist(3.14, 0.88)),
    ("normal", NormalDist(3.84, 0.73)),
    # Muramatsu et al. 2013. These spreads give their 88.5% sensitivity and 97.3% specificity at 2.7 mm.
    ("osteoporosis", NormalDist(2.2, 0.42)),
    ("normal", NormalDist(3.9, 0.62)),
]
JAWS_A_GROUP = 100
MM_PER_PX = 0.125
UNEVENNESS_MM = (0.05, 0.8)  # wide, and alike in both classes: no study gives it for either
# Only the mean tells these classes apart. The paper's narrower kernel also fits the noise of the other three
# moments, and then refers thick cortices on real radiographs, which are more uneven than phantoms.
GAMMA = 0.01


def measure(jaw: tuple[int, float]) -> dict[str, float] | None:
    seed, width_mm = jaw
    rng = np.random.default_rng(seed)
    unevenness_mm = min(np.exp(rng.uniform(*np.log(UNEVENNESS_MM))), width_mm / 5)
    phantom = draw_panoramic(width_mm, seed=seed, mm_per_px=MM_PER_PX, unevenness_mm=unevenness_mm)
    try:
        result = measure_radiograph(Radiograph(phantom.pixels), Options(mm_per_px=MM_PER_PX))
    except Refusal:
        return None
    return result.features.model_dump()


def main() -> None:
    # Evenly spaced quantiles follow a distribution more closely than as many random draws.
    shares = (np.arange(JAWS_A_GROUP) + 0.5) / JAWS_A_GROUP
    jaws = [(label, group.inv_cdf(share)) for label, group in GROUPS for share in shares]
    measured = in_parallel(
        measure, [(seed, width_mm) for seed, (_, width_mm) in enumerate(jaws)], progress=True
    )
    rows = [
        {"patient_id": number, "label": jaws[number][0], **features}
        for number, features in enumerate(measured)
        if features
    ]
    print(f"{len(rows)} of {len(jaws)} phantoms were measured.\n")
    with tempfile.NamedTemporaryFile("w", newline="") as table:
        writer = csv.DictWriter(table, rows[0])
        writer.writeheader()
        writer.writerows(rows)
        table.flush()
        cohort = load_cohort(Path(table.name))
    trained_on = f"{len(rows)} simulated jaws whose widths follow two published studies; no real patients"
    model = train(cohort, Tuning(gamma=GAMMA), name=NAME, trained_on=trained_on, simulated=True)
    model.save(SHIPPED_FOLDER / f"{NAME}.json")
    print(describe_training(model, cohort))


if __name__ == "__main__":
    main()
