"""The bone changes of osteonecrosis in CBCT scans. `pipeline.analyse_scan` calls the steps in order."""

# A model is refused unless it was trained on this version. Raise it when any feature's meaning changes.
FEATURES_VERSION = 1

PAPER_FEATURES = (
    "mean",
    "variance",
    "skewness",
    "kurtosis",
    "standard_error",
    "median",
    "mode",
    "coefficient_of_variation",
)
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
