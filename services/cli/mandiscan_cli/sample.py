"""`mandiscan sample`: a synthetic image to try the service on."""

from pathlib import Path

import click

from mandiscan.schemas.options import Kind


@click.command("sample")
@click.argument("path", type=click.Path(path_type=Path), required=False)
@click.option("--kind", type=click.Choice(["panoramic", "cbct"]), help="By default cbct for a .zip.")
@click.option(
    "--width-mm", type=click.FloatRange(1, 7), default=3.6, show_default=True, help="A panoramic's cortex."
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Picks the jaw.")
def command(path: Path | None, kind: Kind | None, width_mm: float, seed: int) -> None:
    """Write a phantom to PATH as calibrated DICOM.

    A panoramic is one file (sample.dcm by default). A CBCT series is a ZIP if PATH ends in .zip
    (sample.zip by default), else a folder.
    """
    path = path or Path("sample.zip" if kind == "cbct" else "sample.dcm")
    kind = kind or ("cbct" if path.suffix.lower() == ".zip" else "panoramic")
    try:
        if not all(map(_is_a_sample, path.iterdir() if path.is_dir() else [path])):
            raise click.ClickException(f"{path} already exists. Remove it, or give another path.")
        if kind == "cbct":
            from mandiscan.phantoms.cbct import write_sample

            write_sample(path, seed=seed)
            click.echo(f"Wrote {path}: a synthetic CBCT scan.")
        else:
            from mandiscan.phantoms.dicom import panoramic_dataset
            from mandiscan.phantoms.panoramic import draw_panoramic

            panoramic_dataset(draw_panoramic(width_mm, seed=seed)).save_as(path, enforce_file_format=True)
            click.echo(f"Wrote {path}: a synthetic panoramic with a cortex of {width_mm:g} mm.")
    except OSError as error:
        raise click.FileError(str(path), error.strerror) from None


def _is_a_sample(path: Path) -> bool:
    """Only an earlier sample, or an empty file, may be replaced."""
    if not path.exists():
        return True
    with path.open("rb") as file:
        start = file.read(2048)
    return not start or b"Phantom^Panoramic" in start or b"Phantom^Scan" in start
