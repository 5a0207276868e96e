"""Screen dental panoramics for osteoporosis, and CBCT scans for the bone changes of osteonecrosis."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mandiscan.schemas.errors import Refusal

if TYPE_CHECKING:
    from mandiscan.analysis import analyse
    from mandiscan.cohorts.library import evaluate, train
    from mandiscan.reports.overlay import overlay

__all__ = ["Refusal", "analyse", "evaluate", "overlay", "train"]

_MODULES = {
    "analyse": "analysis",
    "evaluate": "cohorts.library",
    "overlay": "reports.overlay",
    "train": "cohorts.library",
}


def __getattr__(name: str) -> Any:
    # Lazy, so that the API and `--help` never load the imaging libraries.
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(import_module(f"mandiscan.{_MODULES[name]}"), name)
