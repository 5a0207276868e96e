"""Name the release and the weights that are making a result."""

from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

from mandiscan.classifiers.model import Model
from mandiscan.schemas.header import SourceSeries
from mandiscan.schemas.options import Kind
from mandiscan.schemas.results.provenance import Provenance

_CLASSIFIER_SUFFIX = ".json"


@cache
def release() -> str:
    return version("mandiscan")


def of_installed(kind: Kind, sources: Sequence[SourceSeries]) -> Provenance:
    return Provenance(
        release=release(), measured_by=release(), weights=_networks(kind), sources=list(sources)
    )


def with_model(made_by: Provenance, model: Model | None) -> Provenance:
    """The same, with this classifier in the place of any other. The cut-offs have no file."""
    weights = {name: each for name, each in made_by.weights.items() if not name.endswith(_CLASSIFIER_SUFFIX)}
    if model:
        weights[model.name + _CLASSIFIER_SUFFIX] = model.digest()
    return made_by.model_copy(update={"weights": weights})


@cache
def _networks(kind: Kind) -> dict[str, str]:
    paths = sorted(Path(__file__).parents[1].glob(f"{kind}/**/weights/*.*"))
    return {path.name: sha256(path.read_bytes()).hexdigest() for path in paths}
