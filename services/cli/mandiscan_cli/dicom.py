"""`mandiscan dicom`"""

from pathlib import Path

import click

from mandiscan_cli.running import data_dir_option, load_settings, prepare_process, run_part


@click.command("dicom")
@data_dir_option
def command(data_dir: Path | None) -> None:
    """Run the DICOM listener alone. MANDISCAN_DICOM_CALLERS says who may call it."""
    prepare_process()
    settings = load_settings(data_dir=data_dir)
    try:
        run_part("mandiscan_dicom.listener", settings)
    except OSError as error:
        raise click.ClickException(f"Cannot start the DICOM listener: {error}") from None
