"""`mandiscan evaluate`: how well each classifier does on a cohort."""

from pathlib import Path
from typing import Any

import click

from mandiscan_cli.cohort_options import cohort_options, refusals_explained


@click.command("evaluate")
@cohort_options
@click.option(
    "--plots",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for roc.png, importance.png and scores.csv. Default: COHORT-plots, in this folder.",
)
def command(table: Path, plots: Path | None, as_json: bool, **options: Any) -> None:
    """Cross-validate the classifiers on a cohort, in five folds split by patient.

    \b
    COHORT is a CSV or .xlsx table with these columns:
      panoramics  file, patient_id, t_score (or label), and any option, such as mm_per_px
      features    patient_id, t_score (or label), mean, variance, skewness, kurtosis
      CBCT        file, patient_id, label, and a region's x_mm, y_mm, z_mm, radius_mm
    """
    from mandiscan.cohorts.library import evaluate  # here, so that `--help` does not wait for scikit-learn

    with refusals_explained():
        report = evaluate(table, **options)
        click.echo(report.model_dump_json() if as_json else f"{report}\n")
        written = report.save(plots or f"{table.stem}-plots")
    click.echo(f"Wrote {', '.join(map(click.format_filename, written))}.", err=as_json)
