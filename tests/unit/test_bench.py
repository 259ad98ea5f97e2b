"""The benchmark's ordering and arithmetic."""

import pytest

from xenio.paired import alternate, ratio_interval
from xenio_bench.results import Comparison


def test_each_contender_goes_first_in_turn():
    assert alternate(5) == [0, 1, 1, 0, 0, 1, 1, 0, 0, 1]


def test_the_interval_is_of_paired_ratios():
    assert ratio_interval([1, 10, 100], [2, 20, 200]) == pytest.approx((2, 2))
    # The logs of the ratios are -ln 2, 0 and ln 2, so the margin is 4.303 ln 2 / sqrt 3.
    assert ratio_interval([2, 2, 2], [1, 2, 4]) == pytest.approx((0.1787, 5.596), rel=1e-3)
    assert ratio_interval([1], [2]) is None and ratio_interval([1, 0], [2, 2]) is None


def test_a_table_gives_medians_ranges_and_the_kind_of_each_figure():
    runs = tuple(
        [{"cross_llc_lines": value} for value in side] for side in ([30, 10, 20], [1, 2, 3])
    )
    row = Comparison("s", "credit", "Title", ("a", "b"), runs).table(True).splitlines()[2]
    assert "20.0 (10.0 to 30.0)  2.0 (1.0 to 3.0)   0.10" in row and row.endswith("modelled")
