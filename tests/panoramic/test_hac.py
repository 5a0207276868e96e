from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mandiscan.panoramic.hac import hac, k_means, moments


def with_ends(*runs):
    """Widths from (value, count) runs, between ends that would spoil any answer."""
    return np.array([99.0] * 8 + [value for value, count in runs for _ in range(count)] + [0.0] * 8)


def test_eight_widths_at_each_end_are_dropped():
    found = hac(with_ends((40, 30)))
    assert (found.k, found.mean, len(found.considered)) == (1, 40, 30)
    assert found.kept.tolist() == [False] * 8 + [True] * 30 + [False] * 8


def test_the_k_with_the_largest_ratio_wins():
    # k = 2: {10, 20} and {50} give 60 / 20. k = 3 gives 60 / 10 = 6.
    found = hac(with_ends((10, 10), (20, 10), (50, 60)))
    assert (found.k, found.kept.sum(), found.mean) == (3, 60, 50)


def test_the_largest_cluster_is_averaged():
    # k = 2: {20} and {40, 42} give 80 / 10 = 8. k = 3 gives 50 / 30.
    found = hac(with_ends((40, 50), (20, 10), (42, 30)))
    assert (found.k, found.mean) == (2, (40 * 50 + 42 * 30) / 80)


def test_the_lower_k_wins_a_tie():
    # k = 2: {10, 30, 31} and {80} give 80 / 14. k = 3 parts 10 from 30 and 31 for 80 / 10, as does k = 4.
    found = hac(with_ends((10, 10), (30, 2), (31, 2), (80, 80)))
    assert (found.k, found.mean) == (3, 80)


def test_an_evenly_tapering_cortex_is_one_cluster():
    found = hac(np.linspace(3, 4, 116))
    assert (found.k, found.mean) == (1, pytest.approx(3.5))


def test_a_noise_gap_misleads_the_plain_mean_but_not_hac():
    rng = np.random.default_rng(0)
    widths = rng.normal(3.4, 0.08, 300)
    widths[120:180] = rng.uniform(0.5, 1.6, 60)
    assert widths.mean() < 3
    assert hac(widths).mean == pytest.approx(3.4, abs=0.02)
    assert not hac(widths).kept[120:180].any()


def test_moments_are_of_all_widths_and_kurtosis_is_the_excess():
    # A two-point distribution with p = 0.1: skewness (1 - 2p) / sqrt(pq), excess (1 - 6pq) / pq.
    assert moments(hac(with_ends((3, 90), (4, 10)))) == pytest.approx((3, 0.09, 0.8 / 0.3, 0.46 / 0.09))


def test_equal_widths_have_no_spread():
    assert moments(hac(with_ends((3.3, 50)))) == pytest.approx((3.3, 0, 0, 0))


@given(st.lists(st.integers(0, 60), min_size=1, max_size=14))
def test_k_means_is_as_good_as_trying_every_partition(widths):
    values, counts = np.unique(np.array(widths, float), return_counts=True)

    def scatter(edges):
        return sum(np.repeat(values[a:b], counts[a:b]).var() * counts[a:b].sum() for a, b in pairwise(edges))

    for k, edges in enumerate(k_means(values, counts, 4), start=1):
        best = min(scatter([0, *cuts, len(values)]) for cuts in combinations(range(1, len(values)), k - 1))
        assert scatter(edges) == pytest.approx(best, abs=1e-6)


@given(st.lists(st.floats(0.5, 8), min_size=17, max_size=60))
def test_the_kept_widths_are_a_range_of_values(widths):
    found = hac(np.array(widths))
    kept = np.array(widths)[found.kept]
    assert ((found.considered >= kept.min()) & (found.considered <= kept.max())).sum() == len(kept)
