"""Cohort tables, and the commands that read them."""

import csv
import json

import numpy as np
from click.testing import CliRunner

from mandiscan.cohorts.classes import PositiveClass
from mandiscan.cohorts.evaluation import Tuning, train
from mandiscan.cohorts.loading import load_cohort
from mandiscan_cli.main import main


def feature_rows(patients=40, *, seed=0, thin_mm=2.6, thick_mm=3.9, sd_mm=0.4):
    """Every other patient has osteoporosis, and a thinner cortex."""
    rng = np.random.default_rng(seed)
    return [
        {
            "patient_id": f"P{number:05}",
            "t_score": round(rng.uniform(-3.5, -2.6) if number % 2 else rng.uniform(-2.4, 1), 1),
            "mean": round(rng.normal(thin_mm if number % 2 else thick_mm, sd_mm), 3),
            "variance": round(rng.uniform(0.001, 0.1), 4),
            "skewness": round(rng.normal(0, 0.5), 3),
            "kurtosis": round(rng.normal(0, 1), 3),
        }
        for number in range(patients)
    ]


def write_table(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, dict.fromkeys(name for row in rows for name in row))
        writer.writeheader()
        writer.writerows(rows)
    return path


def load_rows(folder, rows, **positive_class):
    return load_cohort(write_table(folder / "cohort.csv", rows), PositiveClass(**positive_class), workers=1)


def trained_model(folder, *, name="own", classifier="svm", **widths):
    return train(load_rows(folder, feature_rows(**widths)), Tuning(), name=name, classifier=classifier)


def run(*arguments, status=0, env=None):
    """Runs `mandiscan` in this process."""
    result = CliRunner().invoke(main, list(map(str, arguments)), env=env, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def run_json(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)
