"""The features that classifiers are trained on, and since when each has had its meaning."""

from mandiscan.schemas.options import Kind

MOMENTS = ("mean", "variance", "skewness", "kurtosis")
MCI_SCORE = "mci_score"  # the erosion of a panoramic's worse side
PAPER_FEATURES = (*MOMENTS, "standard_error", "median", "mode", "coefficient_of_variation")
# The same on stored grey values, as the paper has them. They tell scans apart, not lesions.
RAW_FEATURES = tuple(f"raw_{name}" for name in PAPER_FEATURES)
CONTEXT_FEATURES = (
    "from_midline_mm",
    "above_border_mm",
    "marrow",
    "marrow_around",
    "marrow_over_other_side",
    "dense_core",
    "focus",
    "focus_width_mm",
    "focus_unrooted",
    "focus_bulge",
    "missing_bone_mm",
    "void",
    "void_depth",
    "hollow_share",
    "hollow_prominence",
    "bone_loss",
    "density_loss",
    "plate_loss",
)
FEATURE_NAMES = PAPER_FEATURES + CONTEXT_FEATURES + RAW_FEATURES

# A model file states the version that it was trained on. Raise it when a feature is added, dropped or
# given another meaning. Better tracing changes no meaning: a width is still a width.
FEATURES_VERSION: dict[Kind, int] = {"panoramic": 2, "cbct": 1}
MEANING_SINCE: dict[Kind, dict[str, int]] = {
    "panoramic": dict.fromkeys(MOMENTS, 1) | {MCI_SCORE: 2},
    "cbct": dict.fromkeys(FEATURE_NAMES, 1),
}
