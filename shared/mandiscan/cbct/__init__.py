"""The bone changes of osteonecrosis in CBCT scans. `pipeline.measure_scan` calls the steps in order."""

from mandiscan.schemas.features import CONTEXT_FEATURES, FEATURE_NAMES, PAPER_FEATURES

__all__ = ["CONTEXT_FEATURES", "FEATURE_NAMES", "PAPER_FEATURES"]
