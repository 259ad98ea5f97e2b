"""A short soak, on a host of its own."""

import json

import pytest

from xenio_lab import Options
from xenio_soak.plan import KINDS, ROUND_SECONDS
from xenio_soak.run import soak

SEED = 1


@pytest.mark.parametrize("lockdep", [False, pytest.param(True, marks=pytest.mark.full)])
def test_a_round_of_every_action_loses_nothing(lockdep, lab):
    lab.close()
    report = soak(Options(debug=True, lockdep=lockdep), SEED, ROUND_SECONDS // 60)
    assert report.failure is None, str(report)
    assert set(report.counts) == set(KINDS)
    assert report.verified and all(report.verified.values())
    # One short surge may not be dense enough for a nap.
    assert {name for name, count in report.evidence.items() if not count} <= {"naps"}
    assert ("lock_classes" in report.evidence) == lockdep
    assert json.loads((report.directory / "report.json").read_text())["passed"]
