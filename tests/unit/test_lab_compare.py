"""`scripts/lab compare` and `--copy`, with no host."""

from pathlib import Path

import pytest

from xenio_lab import LabError, Options, compare

CYCLES, SPINNING = ("total", "cycles"), ("xen", "spinning")


def turns(repeats, run):
    return compare.take_turns(Options(meter=True), repeats, Path("out"), run)


def test_each_side_goes_first_in_turn_and_has_its_own_directory():
    seen = []

    def run(options):
        seen.append((options.stock, str(options.out)))
        return {"ping": {CYCLES: len(seen)}}

    stock, xenio = turns(2, run)
    names = ["stock-1", "xenio-1", "xenio-2", "stock-2"]
    assert seen == [(name.startswith("stock"), f"out/{name}") for name in names]
    assert [run["ping"][CYCLES] for run in (*stock, *xenio)] == [1, 4, 2, 3]


def test_a_script_must_meter_something_and_always_the_same():
    with pytest.raises(LabError, match="metered nothing"):
        turns(3, lambda _: {})
    with pytest.raises(LabError, match="metered a in stock-1, but b in xenio-1"):
        turns(3, lambda options: {"a" if options.stock else "b": {}})


def rows(stock, xenio):
    table = compare.summary(*([{"ping": run} for run in side] for side in (stock, xenio)))
    return [line.split() for line in table.split("\n\n")[0].splitlines()]


def test_a_figure_has_its_medians_its_ratio_and_its_interval():
    stock, xenio = ([{CYCLES: n} for n in side] for side in ((1000, 2000, 4000), (250, 1000, 4000)))
    # The ratios are 1/4, 1/2 and 1: their logarithms spread by ln 2, and t is 4.303.
    assert rows(stock, xenio) == [
        "ping stock xenio ratio interval kind".split(),
        "total cycles 2,000 1,000 0.50 0.09 to 2.80 modelled".split(),
    ]


def test_one_pair_has_no_interval_and_a_zero_has_no_ratio():
    stock = [{CYCLES: 4, ("total", "misses"): 0}]
    assert rows(stock, [{CYCLES: 2, SPINNING: 7}])[1:] == [
        "total cycles 4 2 0.50 - modelled".split(),
        "xen spinning 0 7 - - counted".split(),
    ]


def test_what_cannot_be_copied_is_named_before_any_boot(tmp_path):
    one, other = tmp_path / "a/data", tmp_path / "b/data"
    with pytest.raises(LabError, match=f"cannot copy {one}: there is no such file"):
        Options(copy=(one,))
    for path in (one, other):
        path.mkdir(parents=True)
    assert Options(copy=(one, one / "..")).copy_names == ["data", "a"]
    with pytest.raises(LabError, match=r"would both be \$IN/data"):
        Options(copy=(one, other))
