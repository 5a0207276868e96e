"""`mandiscan evaluate`: how well each classifier does on a cohort."""

from pathlib import Path
from typing import Any

import click

from mandiscan_cli.cohort_options import cohort_options, load, refusals_explained


@click.command("evaluate")
@cohort_options
@click.option(
    "--plots",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for roc.png and importance.png. Default: COHORT-plots, in the current folder.",
)
def command(plots: Path | None, as_json: bool, **options: Any) -> None:
    """Cross-validate the classifiers on a cohort, in five folds split by patient.

    \b
    COHORT is a CSV table with these columns:
      panoramics  file, patient_id, t_score (or label), and any option, such as mm_per_px
      features    patient_id, t_score (or label), mean, variance, skewness, kurtosis
      CBCT        file, patient_id, label, and a region's x_mm, y_mm, z_mm, radius_mm
    """
    from mandiscan.cohorts.evaluation import evaluate
    from mandiscan.cohorts.plots import write_plots
    from mandiscan.cohorts.summary import describe_evaluation

    with refusals_explained():
        evaluation, held_out = evaluate(*load(options))
        click.echo(evaluation.model_dump_json() if as_json else describe_evaluation(evaluation) + "\n")
        written = write_plots(evaluation, held_out, plots or Path(f"{options['table'].stem}-plots"))
    click.echo(f"Wrote {' and '.join(map(click.format_filename, written))}.", err=as_json)
