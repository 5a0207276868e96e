"""The features that classifiers are trained on, and since when each has had its meaning."""

from mandiscan.schemas.options import Kind

MOMENTS = ("mean", "variance", "skewness", "kurtosis")
MCI_SCORE = "mci_score"  # the erosion of a panoramic's worse side
PAPER_FEATURES = (*MOMENTS, "standard_error", "median", "mode", "coefficient_of_variation")
CONTEXT_FEATURES = (
    "from_midline_mm",
    "above_border_mm",
    "over_other_side",
    "sclerotic_mm",
    "sclerotic_size_mm",
    "sclerotic_certainty",
    "lytic_mm",
    "lytic_size_mm",
    "lytic_certainty",
    "socket_density",
)
FEATURE_NAMES = PAPER_FEATURES + CONTEXT_FEATURES

# A model file states the version that it was trained on. Raise it when a feature is added, dropped or
# given another meaning. Better tracing changes no meaning: a width is still a width.
FEATURES_VERSION: dict[Kind, int] = {"panoramic": 2, "cbct": 2}
MEANING_SINCE: dict[Kind, dict[str, int]] = {
    "panoramic": dict.fromkeys(MOMENTS, 1) | {MCI_SCORE: 2},
    "cbct": dict.fromkeys(PAPER_FEATURES, 1) | dict.fromkeys(CONTEXT_FEATURES, 2),
}
