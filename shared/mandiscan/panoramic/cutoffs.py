"""The published limits on cortical width: the default model for panoramics."""

from mandiscan.schemas.results.findings import ModelUsed

REFER_BELOW_MM = 3.0  # Devlin et al. 2007 (OSTEODENT)
NORMAL_ABOVE_MM = 4.0  # Calciolari et al. 2015

CUTOFFS_USED = ModelUsed(
    name="cutoffs",
    trained_on=f"Not trained: the published limits of {REFER_BELOW_MM:g} mm (Devlin et al. 2007) "
    f"and {NORMAL_ABOVE_MM:g} mm (Calciolari et al. 2015), from women past menopause.",
)

NORMALS = 128  # the widths that are taken along a side
MIN_NORMALS = 90  # with fewer, much of the side was hidden
