"""Screen dental panoramics for osteoporosis, and CBCT scans for the bone changes of osteonecrosis."""

from typing import TYPE_CHECKING, Any

from mandiscan.schemas.errors import Refusal

if TYPE_CHECKING:
    from mandiscan.analysis import analyse

__all__ = ["Refusal", "analyse"]


def __getattr__(name: str) -> Any:
    # Lazy, so that the API and `--help` never load the imaging libraries.
    if name == "analyse":
        from mandiscan.analysis import analyse

        return analyse
    raise AttributeError(name)
