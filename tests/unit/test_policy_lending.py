"""The arithmetic by which a domain's idle vCPUs lend to its I/O vCPUs."""

import random
from collections.abc import Iterator, Sequence

import pytest

from policy.simulator import Simulator

NO_LIMIT = 2**31 - 1


@pytest.fixture(scope="module")
def simulator() -> Iterator[Simulator]:
    with Simulator() as running:
        yield running


def lend(
    simulator: Simulator, balances: Sequence[int], needs: Sequence[int]
) -> tuple[list[int], list[int]]:
    answer = simulator.ask("lend", len(balances), *balances, len(needs), *needs)
    return answer["debits"], answer["shares"]


@pytest.mark.parametrize(
    ("balances", "needs", "debits", "shares"),
    [
        pytest.param([300, 300, 300], [NO_LIMIT], [150] * 3, [450], id="half of what is idle"),
        pytest.param([300, 100], [NO_LIMIT] * 2, [150, 50], [100, 100], id="equal shares"),
        pytest.param([300, 100], [40], [30, 10], [40], id="paid by means"),
        pytest.param([400], [10, NO_LIMIT], [110], [10, 100], id="only what is needed"),
        pytest.param([-300, 0, 1, 200], [NO_LIMIT], [0, 0, 0, 100], [100], id="debtors"),
        pytest.param([], [100], [], [0], id="no donor"),
        pytest.param([300], [], [0], [], id="no receiver"),
        pytest.param([NO_LIMIT, -(2**31)], [NO_LIMIT], [2**30 - 1, 0], [2**30 - 1], id="extremes"),
    ],
)
def test_example(
    simulator: Simulator,
    balances: list[int],
    needs: list[int],
    debits: list[int],
    shares: list[int],
) -> None:
    assert lend(simulator, balances, needs) == (debits, shares)


@pytest.mark.parametrize("scale", [5, 300, 65535, 2**25])
def test_any_loan_follows_the_formula_and_creates_nothing(simulator: Simulator, scale: int) -> None:
    pick = random.Random(scale)
    for _ in range(250):
        balances = [pick.randint(-scale // 2, scale) for _ in range(pick.choice([1, 2, 3, 7, 127]))]
        needs = [pick.choice([NO_LIMIT, pick.randint(0, scale)]) for _ in range(pick.randint(1, 8))]
        debits, shares = lend(simulator, balances, needs)

        halves = [max(balance, 0) // 2 for balance in balances]
        assert shares == [min(need, sum(halves) // len(needs)) for need in needs]
        assert sum(debits) == sum(shares)
        assert all(debit <= half for debit, half in zip(debits, halves, strict=True))
