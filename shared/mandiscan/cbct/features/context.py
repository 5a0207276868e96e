"""What tells disease from normal anatomy: a line's place, the other side, and the lesion that it crosses.

Each feature is a map of (heights, places). Past the limits here, more makes no difference.
"""

import numpy as np
from scipy import ndimage
from scipy.special import logit

from mandiscan.cbct.block import Array
from mandiscan.cbct.candidates import SURE, Candidate, likelihoods, reaches_crest
from mandiscan.cbct.mandible.body import Body
from mandiscan.cbct.mandible.flatten import ARCH_MM

FARTHEST_MM, HIGHEST_MM, LARGEST_MM = 45, 20, 12
SUREST = 0.99
SOCKET_DENSITY, SOCKET_MM = (0.03, 0.1), 10  # less density is a scanner's noise
MOLARS_MM = 32  # along the arch: the sockets in front of this are too narrow to be candidates
NEIGHBOURS_MM = 2


def context_features(body: Body, candidates: list[Candidate]) -> dict[str, Array]:
    shape = body.examined.shape
    features = {
        "from_midline_mm": np.broadcast_to(np.minimum(np.abs(ARCH_MM), FARTHEST_MM), shape),
        "above_border_mm": np.minimum(body.above_border_mm, HIGHEST_MM),
        "over_other_side": _over_other_side(body),
    }
    for kind, likelihood in likelihoods(body).items():
        size_mm, certainty = np.zeros((2, *shape))
        for each in (each for each in candidates if each.type == kind):
            size_mm = np.maximum(size_mm, each.lines * min(each.diameter_mm, LARGEST_MM))
            log_odds = logit(np.clip(each.certainty, 0.5, SUREST))
            certainty = np.maximum(certainty, each.lines * log_odds)
        features[f"{kind}_mm"] = np.minimum(likelihood.sum(axis=-1), LARGEST_MM / 2)
        features[f"{kind}_size_mm"], features[f"{kind}_certainty"] = size_mm, certainty
    features["socket_density"] = np.full(shape, SOCKET_DENSITY[0])
    for each in (each for each in candidates if _could_be_socket(body, each)):
        features["socket_density"][each.lines] = np.clip(_trabeculae(body, each), *SOCKET_DENSITY)
    return features


def _trabeculae(body: Body, candidate: Candidate) -> float:
    """New bone is both denser than soft tissue and uneven. Drift gives only the first, noise the second."""
    decile, quartile, median = np.quantile(body.density[candidate.cells], (0.1, 0.25, 0.5))
    return float(min(quartile, median - decile))


def _could_be_socket(body: Body, candidate: Candidate) -> bool:
    """Any other defect counts whatever fills it: a CBCT's grey values drift."""
    if candidate.type != "lytic" or candidate.diameter_mm >= SOCKET_MM or candidate.certainty >= SURE:
        return False
    places = np.nonzero(candidate.lines)[1]
    return abs(ARCH_MM[places].mean()) > MOLARS_MM and reaches_crest(body, candidate)


def _over_other_side(body: Body) -> Array:
    """The mean density round each line, less that at the same place on the other side, if that is seen."""
    bone = body.outline & ~body.teeth & body.examined[..., None]
    total, count = (
        ndimage.gaussian_filter(each.sum(axis=-1, where=bone, dtype=np.float32), NEIGHBOURS_MM)
        for each in (body.density, bone)
    )
    mean = total / np.maximum(count, 1e-3)
    return np.where(np.minimum(count, count[:, ::-1]) > 0.5, mean - mean[:, ::-1], 0)
