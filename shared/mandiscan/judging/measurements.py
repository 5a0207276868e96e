"""Every quantity that a result reports, defined once.

A row added to a table here reaches the JSON, the page, the PDF, the SR, the CSV file, the command line, FHIR
and HL7. Its code is then public, and must keep its meaning.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from mandiscan.schemas.results import Result
from mandiscan.schemas.results.cbct import CbctResult, Region
from mandiscan.schemas.results.findings import SideName, Width
from mandiscan.schemas.results.panoramic import PanoramicResult
from mandiscan.schemas.results.presentation import Measurement

Of = TypeVar("Of", contravariant=True)
INTERVAL_95 = "95% interval"
_UNITS_READ_AS = {"1": "", "%": "%", "mm2": " mm²", "mm3": " mm³"}


@dataclass(frozen=True)
class Quantity(Generic[Of]):
    code: str  # at most 16 characters, as DICOM's Code Value
    name: str  # at most 64, as its Code Meaning
    unit: str | None  # in UCUM; None for a grade or a class
    read: Callable[[Of], Width | float | str | None]
    digits: str = ".2f"
    interval_name: str | None = None
    side: SideName | None = None
    technical: bool = False
    optional: bool = False  # left out when it has no value, rather than shown as not measured

    def measure(
        self, of: Of, region: int | None = None, side: SideName | None = None
    ) -> Iterator[Measurement]:
        found = self.read(of)
        if found is None and self.optional:
            return
        value, interval = (found.mm, found.interval_mm) if isinstance(found, Width) else (found, None)
        text = self._text(value)
        if interval:
            text += f" ({self.interval_name} {interval[0]:{self.digits}} to {self._text(interval[1])})"
        yield Measurement(
            code=self.code,
            name=self.name,
            value=value,
            unit=self.unit,
            text=text,
            interval=interval,
            interval_name=self.interval_name if interval else None,
            side=side or self.side,
            region=region,
            technical=self.technical,
        )

    def _text(self, value: float | str | None) -> str:
        if value is None:
            return "Not measured"
        if isinstance(value, str):
            return value[:1].upper() + value[1:]
        return f"{value:{self.digits}}{_UNITS_READ_AS.get(self.unit or '1', f' {self.unit}')}"


def _statistic(code: str, name: str, feature: str, unit: str = "1") -> Quantity[Result]:
    def read(result: Result) -> float | None:
        is_known = result.kind == "cbct" or result.sides.traced()
        return getattr(result.features, feature) if is_known else None

    return Quantity(code, name, unit, read, ".3f", technical=True, optional=True)


def _side_width(side: SideName) -> Quantity[PanoramicResult]:
    def read(result: PanoramicResult) -> float | None:
        measured = result.sides.measured().get(side)
        return measured.mcw_mm if measured else None

    return Quantity(f"mcw_{side}", f"Cortical width, {side}", "mm", read, side=side)


def _side_grade(side: SideName) -> Quantity[PanoramicResult]:
    def read(result: PanoramicResult) -> str | None:
        measured = result.sides.measured().get(side)
        return measured.mci.grade if measured and measured.mci else None

    return Quantity(f"mci_{side}", f"Cortical index, {side}", None, read, side=side, optional=True)


_MCI = "Mandibular cortical index (Klemetti)"
_MCW = "Mandibular cortical width"
_OF_BOTH: tuple[Quantity[Result], ...] = (
    Quantity("score", "Model score", "1", lambda r: r.diagnosis.model.score, technical=True, optional=True),
    Quantity(
        "pixel_size", "Pixel size at the patient", "mm", lambda r: r.scale.mm_per_px, ".4g", technical=True
    ),
)
PANORAMIC: tuple[Quantity[PanoramicResult], ...] = (
    Quantity("mcw", _MCW, "mm", lambda r: r.mcw, interval_name=INTERVAL_95),
    _side_width("right"),
    _side_width("left"),
    Quantity("mci", _MCI, None, lambda r: r.mci.grade if r.mci else None),
    _side_grade("right"),
    _side_grade("left"),
    Quantity(
        "mci_score",
        "Erosion score",
        "1",
        lambda r: r.mci.score if r.mci else None,
        technical=True,
        optional=True,
    ),
    Quantity("ost", "OST, from age and weight", "1", lambda r: r.clinical_risk.ost, ".0f", optional=True),
    *_OF_BOTH,
    _statistic("widths_mean", "Mean of the widths", "mean", "mm"),
    _statistic("widths_variance", "Variance of the widths", "variance", "mm2"),
    _statistic("widths_skewness", "Skewness of the widths", "skewness"),
    _statistic("widths_excess", "Excess kurtosis of the widths", "kurtosis"),
)
SCAN: tuple[Quantity[CbctResult], ...] = (
    Quantity("mcw", _MCW, "mm", lambda r: r.mcw, interval_name="range of error"),
    Quantity(
        "body_examined", "Mandibular body examined", "%", lambda r: round(100 * r.coverage.share), ".0f"
    ),
    Quantity("slices", "Slices analysed", "1", lambda r: r.slices_analysed, ".0f"),
    Quantity("cortex_share", "Share of the bone that is cortex", "1", lambda r: r.cortex_share),
    *_OF_BOTH,
    _statistic("line_mean", "Mean of the density", "mean"),
    _statistic("line_variance", "Variance of the density", "variance"),
    _statistic("line_skewness", "Skewness of the density", "skewness"),
    _statistic("line_kurtosis", "Pearson's kurtosis of the density", "kurtosis"),
    _statistic("line_std_error", "Standard error of the density", "standard_error"),
    _statistic("line_median", "Median of the density", "median"),
    _statistic("line_mode", "Mode of the density", "mode"),
    _statistic("line_variation", "Coefficient of variation of the density", "coefficient_of_variation"),
)
REGION: tuple[Quantity[Region], ...] = (
    Quantity("region_type", "Type", None, lambda r: r.type),
    Quantity("region_place", "Place", None, lambda r: f"{r.side} {r.place}"),
    Quantity("region_length", "Length", "mm", lambda r: r.length_mm, ".0f"),
    Quantity("region_height", "Height", "mm", lambda r: r.height_mm, ".0f"),
    Quantity(
        "region_cortex", "Cortex", None, lambda r: "breached" if r.cortical_breach else None, optional=True
    ),
    Quantity("region_crest", "Crest", None, lambda r: "crater" if r.crest else None, optional=True),
    Quantity(
        "region_fragment",
        "Loose dense fragment",
        None,
        lambda r: "seen" if r.sequestrum else None,
        optional=True,
    ),
    Quantity("region_score", "Score", "1", lambda r: r.score),
)


def measurements_of(result: Result) -> list[Measurement]:
    if result.kind == "panoramic":
        return [each for quantity in PANORAMIC for each in quantity.measure(result)]
    return [each for quantity in SCAN for each in quantity.measure(result)] + [
        each
        for number, region in enumerate(result.regions, 1)
        for quantity in REGION
        for each in quantity.measure(region, region=number, side=region.side)
    ]


class End(NamedTuple):
    code: str
    name: str
    value: float


def interval_ends(measurement: Measurement) -> list[End]:
    """An interval as two numbers, for formats that have no ranges. Only a 95% one has `_low` and `_high`."""
    if not measurement.interval:
        return []
    suffixes = ("low", "high") if measurement.interval_name == INTERVAL_95 else ("min", "max")
    return [
        End(
            f"{measurement.code}_{suffix}",
            f"{measurement.name}, {end} end of {measurement.interval_name}",
            value,
        )
        for suffix, end, value in zip(suffixes, ("lower", "upper"), measurement.interval, strict=True)
    ]
