"""The benchmark without a VM: its plan, its arithmetic, its file and its page."""

import base64
import json
import re
from collections import Counter
from dataclasses import replace
from random import Random

import pytest

from debian_python import python
from fake_bench import DEFAULT, bench, figures, measurer
from xenio.paired import alternate, ratio_interval
from xenio_bench import demo, web
from xenio_bench.suite import checks, rows, tables, targets
from xenio_bench.suite.contenders import CONTENDERS
from xenio_bench.suite.paced import round_trips
from xenio_bench.suite.plan import Choice, Run, boots
from xenio_bench.suite.results import load
from xenio_bench.suite.run import open_results
from xenio_bench.suite.samples import Cell, Ratio, compare
from xenio_bench.suite.traffic import WORKLOADS
from xenio_lab import LabError, Options, loads

SMALL = Choice(["datapath"], ["credit"], ["ping"], repeats=2)


def test_each_side_of_a_pair_goes_first_in_turn():
    assert alternate(5) == [0, 1, 1, 0, 0, 1, 1, 0, 0, 1]


def test_the_hypervisors_take_turns_with_a_boot_for_each_repeat():
    assert [{(run.contender, run.repeat) for run in boot} for boot in boots(DEFAULT)] == [
        {(name, repeat) for name in names}
        for repeat in range(3)
        for names in (["stock", "tuned"], ["xenio"], ["kvm"])
    ]


def test_the_interval_is_of_paired_ratios():
    assert ratio_interval([1, 10, 100], [2, 20, 200]) == pytest.approx((2, 2))
    # The logs of the ratios are -ln 2, 0 and ln 2, so the margin is 4.303 ln 2 / sqrt 3.
    assert ratio_interval([2, 2, 2], [1, 2, 4]) == pytest.approx((0.1787, 5.596), rel=1e-3)
    assert ratio_interval([1], [2]) is None and ratio_interval([1, 0], [2, 2]) is None


def test_a_mean_of_workloads_is_geometric_and_needs_them_all():
    halved, eighth = ({0: 2, 1: 4}, {0: 1, 1: 2}), ({0: 8, 1: 8}, {0: 1, 1: 1})
    value, interval = compare([halved, eighth])
    assert (value, *interval) == pytest.approx((0.25,) * 3)
    assert compare([halved, ({0: 8}, {})]) is None and compare([({0: 0}, {0: 1})]) is None


@pytest.mark.parametrize("seed", range(20))
def test_boots_make_each_missing_run_once_on_a_host_that_suits_it(seed):
    random = Random(seed)
    names = random.sample(sorted({row.name for row in rows.ROWS}), 4)
    choice = Choice(names, repeats=random.randint(1, 6))
    done = set(random.sample(choice.runs(), random.randrange(len(choice.runs()))))
    plan = boots(choice, done)
    assert Counter(run for boot in plan for run in boot) == Counter(set(choice.runs()) - done)
    for boot in plan:
        assert len({(run.rig, run.sched, CONTENDERS[run.contender].system) for run in boot}) == 1
        order = [list(CONTENDERS).index(run.contender) for run in boot]
        assert order == sorted(order) or CONTENDERS[boot[0].contender].system == "xenio"
        assert all(run.workload in WORKLOADS for run in boot)
        assert len(set(order)) == 1 or all(CONTENDERS[run.contender].shares_boots for run in boot)


def test_xenios_switches_take_turns_within_a_boot():
    [boot] = boots(Choice(["steer"]))
    assert [run.contender == "xenio" for run in boot] == [True, False, False, True, True, False]


def test_no_tuning_follows_one_that_it_cannot_undo():
    tunings = [each.switch for each in CONTENDERS.values() if each.system == "stock"]
    confined = [loads.confine_io(1) in tuning(Options()) for tuning in tunings if tuning]
    assert confined == sorted(confined) and len(set(confined)) == 2


def test_a_lost_request_is_the_slowest():
    answered, timings = round_trips([0.001] * 98 + [None] * 2)
    assert (answered, timings) == (98, {"p99_round_trip": 2000, "median_round_trip": 1, "lost": 2})


def test_targets_are_judged_and_regressions_named(tmp_path):
    results = load(bench(DEFAULT, tmp_path))
    verdicts = targets.verdicts(results)
    assert [round(v.ratio.value, 2) for v in verdicts] == [0.55, 0.92, 0.69, *[0.55] * 4]
    assert [v.measure for v in verdicts if v.met] == ["The same, against KVM"]
    assert set(targets.regressions(results)) == {
        Cell("counted", "credit2", "udp-out", "throughput")
    }
    line = tables.of_row(results, results.rows[0]).rows[3]
    assert line[2:] == ["xenio", "5,555", "5,500 to 5,610", "3", "0.55 (0.55 to 0.55)", "modelled"]


def test_the_report_shows_each_boot_what_was_left_out_and_other_prices(tmp_path):
    results = load(bench(DEFAULT, tmp_path))
    boots, prices = checks.of_headline(results, results.rows[0])
    assert boots.rows[1] == ["stock", "10,000; 10,100; 10,200", "1.02", "20.0%", "20.0%"]
    assert prices.rows[0] == ["Prices", "Against stock", "Against tuned", "Against kvm"]
    changes = (0, -1050, 2100, -500, 1000)
    assert [row[1][:4] for row in prices.rows[1:]] == [
        f"{(5555 + change) / (10_100 + change):.2f}" for change in changes
    ]


def test_noise_and_three_percent_are_not_worse():
    assert targets.is_worse(Ratio(1.1, (1.01, 1.2)), False)
    assert not targets.is_worse(Ratio(1.1, (0.99, 1.2)), False)
    assert not targets.is_worse(Ratio(1.02, (1.01, 1.03)), False)
    assert not targets.is_worse(Ratio(1.1, (1.01, 1.2)), True)


def test_an_interrupted_benchmark_goes_on_where_it_was(tmp_path):
    made = []

    def interrupted(boot):
        for run in boot:
            made.append(run)
            if len(made) == 4:
                raise KeyboardInterrupt
            yield run, figures(run)

    with pytest.raises(KeyboardInterrupt):
        bench(SMALL, tmp_path, interrupted)
    (path,) = tmp_path.iterdir()
    assert not open_results(DEFAULT, None, tmp_path)[1].runs
    assert bench(SMALL, tmp_path, interrupted) == path
    assert len(made) == len(SMALL.runs()) + 1 and set(load(path).runs) == set(SMALL.runs())
    assert not open_results(SMALL, None, tmp_path)[1].runs


def test_a_failed_boot_is_kept_on_record_and_two_in_a_row_end_the_run(tmp_path):
    tried = []

    def failing(boot):
        tried.append(boot)
        if len(tried) in (1, 3, 4):
            raise LabError("the host went down")
        return measurer(boot)

    results = load(path := bench(DEFAULT, tmp_path, failing))
    assert (len(tried), set(results.runs)) == (4, set(tried[1])) and results.unfinished
    assert bench(DEFAULT, tmp_path, failing) == path and not load(path).unfinished
    assert "the host went down" in [*tables.summary(load(path))][-1].text()


def test_a_file_takes_more_rows_but_only_from_the_same_sources(tmp_path, monkeypatch):
    path = bench(SMALL, tmp_path, given=tmp_path / "mine.json")
    assert set(load(bench(DEFAULT, tmp_path, given=path)).runs) == {*SMALL.runs(), *DEFAULT.runs()}
    before = path.read_bytes()
    with pytest.raises(LabError, match="other sources or options"):
        bench(replace(SMALL, rate=1e9), tmp_path, given=path)
    monkeypatch.setenv("XEN_VERSION", "4.20.0-1")
    with pytest.raises(LabError, match="other sources"):
        bench(SMALL, tmp_path, given=path)
    assert path.read_bytes() == before


def test_the_page_has_its_plots_and_needs_no_other_file(tmp_path):
    path = bench(DEFAULT, tmp_path)
    result = python("xenio_bench.suite.page", path)
    assert result.returncode == 0, result.stderr
    page = path.with_suffix(".html").read_text()
    (plot,) = (
        base64.b64decode(source.removeprefix("data:image/svg+xml;base64,")).decode()
        for source in re.findall(r'(?:src|href)="([^"]*)"', page)
    )
    assert "misses" in plot and "VM exits" in plot
    assert "<td>MISSED</td>" in page and "Where xenio is worse" in page


def test_a_file_of_version_1_opens_whole(tmp_path):
    comparison = {"scenario": "steal", "sched": "credit", "title": "A <stream>"}
    comparison |= {"contenders": ["off", "on"], "runs": [[{"dom0_cpu": 20}], [{"dom0_cpu": 30}]]}
    (path := tmp_path / "old.json").write_text(json.dumps({"version": 1, "results": [comparison]}))
    assert load(path).runs[Run("steal", "credit", "on", "A <stream>", 0)] == {"dom0_cpu": 30}
    assert python("xenio_bench.suite.page", path).returncode == 0
    assert re.search("A &lt;stream&gt;.*1.50", path.with_suffix(".html").read_text(), re.DOTALL)


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"version": 4}', "its version is 4"), ("[]", "is not from `make bench`"), ("{", "line 1")],
)
def test_a_foreign_file_is_refused_and_left_alone(tmp_path, text, message):
    (path := tmp_path / "other.json").write_text(text)
    with pytest.raises(LabError, match=message):
        bench(SMALL, tmp_path, given=path)
    assert path.read_text() == text and bench(SMALL, tmp_path) != path


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"ONLY": "tcp"}, "ONLY=tcp is not one of datapath, credit, timed"),
        ({"PACE": "3"}, "PACE=3 is not one of 0.5, 1, 2"),
        ({"CONTENDERS": "ovs"}, "none of those workloads and contenders"),
        ({"RUNS": "0"}, "RUNS=0 is not a number above 0"),
        ({"RESULTS": "out.html"}, "must end in .json"),
    ],
)
def test_a_bad_option_is_named_before_any_boot(variables, message):
    result = python("xenio_bench", "run", **variables)
    assert (result.returncode, message in result.stderr) == (1, True), result.stderr


def test_the_demo_ends_with_a_table_and_a_plot_and_owns_up_to_a_disturbance(tmp_path):
    choice = Choice([demo.ROW], [], ["ping"], demo.SIDES, 1)
    results = load(bench(choice, tmp_path))
    lines = [" ".join(line.split()) for line in demo.report(results).splitlines()]
    assert "Ping, credit2 cycles 10,000 5,500 0.55 modelled" in lines
    assert lines[-2:] == [f"Ping, credit2 stock {'#' * 50} 10,000", f"xenio {'#' * 28} 5,500"]

    results.runs[choice.runs()[1]]["disturbance"] = 45
    assert re.search("do not trust.*Ping +xenio .* 45%$", demo.report(results), re.DOTALL)


def test_wrk_must_have_had_every_answer():
    assert web.answered("  812 requests in 8.01s, 12.9MB read") == 812
    for output in ("0 requests in 8s", "5 requests in 8s\nNon-2xx or 3xx responses: 5", ""):
        with pytest.raises(LabError, match="did not answer"):
            web.answered(output)
