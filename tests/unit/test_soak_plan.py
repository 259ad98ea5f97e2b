"""The soak's timetable, its options, and its report."""

import inspect
import itertools
import json
import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xenio.settings import KEYS
from xenio_frontend import stock
from xenio_lab import LabError, Options
from xenio_soak.__main__ import choices
from xenio_soak.actions import ACTIONS, bridge, hostile
from xenio_soak.plan import FILTERS, KINDS, ROUND_SECONDS, SETTINGS, plan
from xenio_soak.report import Entry, Report

seeds = st.integers(0, 2**64 - 1)
quick = settings(max_examples=40, derandomize=True, deadline=None)


def test_a_seed_gives_the_same_actions_in_another_process():
    program = "from xenio_soak.plan import plan; print(plan(7, 3600))"
    env = {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONHASHSEED": "1"}
    said = subprocess.check_output([sys.executable, "-c", program], env=env, text=True)
    assert said == f"{plan(7, 3600)}\n" != f"{plan(8, 3600)}\n"


@quick
@given(seeds, st.integers(1, 1000), st.integers(0, 1000))
def test_a_longer_plan_begins_with_the_shorter(seed, seconds, more):
    shorter = plan(seed, seconds)
    assert shorter and shorter == plan(seed, seconds + more)[: len(shorter)]


@quick
@given(seeds)
def test_one_round_has_every_kind_of_action_and_changes_every_setting(seed):
    actions = plan(seed, ROUND_SECONDS)
    assert sorted(action.kind for action in actions) == sorted(KINDS) == sorted(ACTIONS)
    turns = [turn for action in actions for turn in action.details.get("turns", ())]
    changed = {key for turn in turns for key in turn}
    assert changed == set(SETTINGS) == set(KEYS) - {"bridge"}
    for action in actions:
        inspect.signature(ACTIONS[action.kind]).bind("scene", **action.details)


def test_an_hour_tries_every_filter_from_every_mode():
    filters = [action.details for action in plan(1, 3600) if action.kind == "filter"]
    tried = {(each["rule"], each["added_in"]) for each in filters}
    assert tried == set(itertools.product(FILTERS, KEYS["bridge"]))
    assert set(FILTERS) == set(bridge.FILTERS)


@pytest.mark.parametrize("disabling", [False, True])
def test_rings_disable_their_vif_only_if_asked_to(disabling):
    for _, ring in itertools.islice(hostile.draw_rings(3, disabling), 5):
        assert stock.predict(ring, xenio=True).disabled == disabling


def test_options_come_from_the_environment():
    given = {"SEED": "12", "MINUTES": "5", "SCHED": "credit"}
    assert choices(given) == (Options(debug=True, sched="credit"), 12, 5)
    assert choices({"MINUTES": ""})[::2] == (Options(debug=True), 60)
    assert len({choices({})[1] for _ in range(5)}) > 1


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        *(("MINUTES", bad, "MINUTES=.* from 1 to 2880") for bad in ("0", "1.5", "2881", "²")),
        *(("SEED", bad, "SEED=.* is not a whole number") for bad in ("-1", "x", "9" * 5000)),
        ("SCHED", "null", "sched must be credit or credit2"),
    ],
    ids=lambda each: each[:8],
)
def test_a_bad_option_is_named(name, value, cause):
    with pytest.raises(LabError, match=cause):
        choices({name: value})


def test_a_failure_keeps_the_seed_the_actions_and_the_consoles(tmp_path):
    kept, logs = tmp_path / "kept", tmp_path / "logs"
    for directory in (kept, logs):
        directory.mkdir()
    (logs / "console.log").write_text("Oops")
    done, under_way, *_ = entries = [Entry(action) for action in plan(9, 120)]
    done.began, done.ended, under_way.began = 0, 4, 0
    report = Report(kept, 9, 2, Options(sched="credit", kernel="6.12"), entries, "a stall")
    report.save()
    report.keep_consoles(logs)

    stored = json.loads((kept / "report.json").read_text())
    assert (stored["version"], stored["seed"], stored["passed"]) == (1, 9, False)
    assert stored["counts"] == {done.action.kind: 1}
    assert [each["kind"] for each in stored["actions"]] == [e.action.kind for e in entries]
    first, *_, doing, cause = (kept / "report.txt").read_text().splitlines()
    assert first == "make soak SEED=9 MINUTES=2 SCHED=credit KERNEL=6.12: FAILED"
    assert (doing, cause) == (f"Under way: {under_way.action}", "a stall")
    assert (kept / "console.log").read_text() == "Oops"


def test_a_late_lane_finishes_its_first_round_and_begins_no_more():
    actions = plan(9, 600)
    assert all(action.may_begin(599, 600) for action in actions)
    late = [action for action in actions if action.may_begin(600, 600)]
    assert sorted(action.kind for action in late) == sorted(KINDS)
