"""Why folds follow patients: a split by line "finds" a disease that does not exist.

    python -m benchmarks.leakage

One healthy phantom is scanned 15 times, each with another grey offset. Seven scans, drawn by lot,
are called diseased: the CBCT paper had seven patients and eight controls.
"""

from collections import defaultdict

import numpy as np

from mandiscan.cbct.pipeline import line_table
from mandiscan.cohorts.evaluation import PAPER_LINE_SVMS
from mandiscan.cohorts.fitting import fit_svm
from mandiscan.cohorts.metrics import auc
from mandiscan.cohorts.validation import Rows, held_out_scores
from mandiscan.phantoms.cbct import GAIN, draw_jaw

SCANS, DISEASED = 15, 7
OFFSET_STEP = 500  # a third of the step from soft tissue to cortex
C, GAMMA = 100, 5  # a narrow kernel, as a search on the split by line would choose


def mean_aucs(lots: int = 10) -> dict[tuple[str, str], float]:
    """By features and by split, averaged over several lots."""
    tables = [line_table(draw_jaw(voxel_mm=1, offset=OFFSET_STEP * scan).volume) for scan in range(SCANS)]
    scans = np.repeat(np.arange(SCANS), [len(table.features) for table in tables])
    aucs = defaultdict(list)
    normalised = np.concatenate([table.columns(PAPER_LINE_SVMS["svm_3"]) for table in tables])
    # The mean, median and mode of the stored grey values, as the paper has them.
    stored = normalised * GAIN + OFFSET_STEP * scans[:, None]
    for grey, features in [("stored", stored), ("normalised", normalised)]:
        for lot in range(lots):
            positive = (np.random.default_rng(lot).permutation(SCANS) < DISEASED)[scans]
            for split, groups in [("line", np.arange(len(scans))), ("patient", scans)]:
                rows = Rows(features, positive, groups)
                scores = held_out_scores(
                    rows, lambda x, y: fit_svm(x, y, c=C, gamma=GAMMA, max_rows=1000), lot
                )
                aucs[grey, split].append(auc(scores, positive))
    return {key: float(np.mean(values)) for key, values in aucs.items()}


if __name__ == "__main__":
    for (grey, split), area in mean_aucs().items():
        print(f"{grey} grey values, split by {split}: AUC {area:.3f}")
