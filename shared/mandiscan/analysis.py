"""From files to a result: the one path that the worker, the command line and Python users share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from mandiscan.classifiers.catalogue import find_model, fit_for_use
from mandiscan.judging.judge import judge
from mandiscan.reading import Source, read
from mandiscan.reading.images import Radiograph, Volume
from mandiscan.schemas.header import Header
from mandiscan.schemas.options import Kind, Options
from mandiscan.schemas.results import Findings, Result
from mandiscan.schemas.sources import AnySource, as_sources
from mandiscan.schemas.units import SavedScale, unit_of

if TYPE_CHECKING:
    from mandiscan.classifiers.model import Model


@dataclass(frozen=True)
class Examination:
    """A result, with what its reports are drawn from."""

    result: Result
    header: Header
    image: Radiograph | Volume
    evidence: bytes | None = None  # of a scan: a small file from which its pictures and line table are made


def examine(
    sources: Sequence[Source],
    options: Options,
    *,
    units: Sequence[SavedScale] = (),
    models: "Callable[[Kind, str | None], Model | None]" = find_model,
    on_header: Callable[[Header], None] = lambda header: None,
    on_image: Callable[[Radiograph | Volume], None] = lambda image: None,
    on_progress: Callable[[str, float], None] = lambda stage, share: None,
) -> Examination:
    """Read, measure and judge one panoramic or one scan, or raise `Refusal`.

    `units` are the clinic's saved calibrations. `models` gives the classifier for a kind and
    `options.model`; None stands for the published cut-offs. `on_header` hears whose images these are
    even if they are then refused. `on_progress` gets a stage's name and the share of that stage done.
    """
    image = read(
        sources,
        options,
        on_header=lambda header: on_header(header.overridden_by(options)),
        on_progress=lambda share: on_progress("reading", share),
    )
    if isinstance(image, Radiograph) and not image.header.study.unit:
        image = _known_by_size(image)
        on_header(image.header.overridden_by(options))
    on_image(image)
    on_progress("measuring", 0)
    return examine_image(
        image, options, units=units, models=models, on_progress=lambda share: on_progress("measuring", share)
    )


def _known_by_size(image: Radiograph) -> Radiograph:
    rows, columns = image.pixels.shape
    study = image.header.study.model_copy(update={"unit": unit_of(None, None, size_px=(columns, rows))})
    return replace(image, header=image.header.model_copy(update={"study": study}))


def examine_image(
    image: Radiograph | Volume,
    options: Options = Options(),  # noqa: B008 (it is frozen)
    *,
    units: Sequence[SavedScale] = (),
    models: "Callable[[Kind, str | None], Model | None]" = find_model,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Examination:
    """Measure, then judge, an image that has been read."""
    header = image.header.overridden_by(options)
    chosen = models("cbct" if isinstance(image, Volume) else "panoramic", options.model)
    findings: Findings
    # Each kind imports its own code: a panoramic should not pay for SciPy.
    if isinstance(image, Volume):
        from mandiscan.cbct.pipeline import measure_scan

        findings, evidence = measure_scan(image, fit_for_use(chosen)[0], on_progress=on_progress)
    else:
        from mandiscan.panoramic.pipeline import measure_radiograph

        findings, evidence = measure_radiograph(image, options, units), None
    return Examination(
        judge(findings, header.patient, chosen, header.origin.sources), header, image, evidence
    )


def analyse(source: "AnySource | Sequence[AnySource]", /, **options: Any) -> Result:
    """Analyse one panoramic or one CBCT scan.

    `source` is a path (a file, a folder or a ZIP), a file's bytes, a binary file, a picture as an array,
    a pydicom data set, a nibabel image, or a list of these that make up one scan.
    The options are those of `mandiscan.schemas.options.Options`, such as ``mm_per_px=0.08``.
    Raises `Refusal` for input that gets no result.
    """
    return examine(as_sources(source), Options(**options)).result
