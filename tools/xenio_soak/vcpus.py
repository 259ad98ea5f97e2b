"""Finding a vCPU that wants a CPU and never gets one."""

from collections.abc import Iterable

from xenio.table import Row, parse_table
from xenio_lab import DeadlineError, Host, Machine

from . import SoakError

STRANDED_SECONDS = 20
ANSWER_SECONDS = 90


def read(host: Host) -> list[Row]:
    # Not through `xenio status`, which takes seconds to start in a busy dom0.
    table = host.succeed("xenhypfs cat /xenio/vcpus")
    return parse_table(table.strip(), "domid vcpu home running_ns runnable_ns")


class Queues:
    """Follows Xen's runstate times. A vCPU that is paused, asleep or offline adds to neither."""

    def __init__(self) -> None:
        self._last_ran: dict[str, tuple[int, int]] = {}

    def check(self, rows: Iterable[Row]) -> None:
        before, self._last_ran = self._last_ran, {}
        for row in rows:
            name = f"d{row['domid']}v{row['vcpu']}"
            times = int(str(row["running_ns"])), int(str(row["runnable_ns"]))
            earlier = before.get(name, times)
            self._last_ran[name] = earlier if earlier[0] == times[0] else times
            queued = (times[1] - self._last_ran[name][1]) / 1e9
            if queued > STRANDED_SECONDS:
                raise SoakError(f"a stranded vCPU: {name} has queued {queued:.0f} s, and not run")


def call_on_each(machine: Machine, count: int) -> None:
    """Run something on each vCPU. That finds one that sleeps through its wake-up."""
    try:
        machine.succeed(
            "; ".join(f"taskset -c {vcpu} true" for vcpu in range(count)), ANSWER_SECONDS
        )
    except DeadlineError:
        raise SoakError(
            f"a stranded vCPU: one of {machine.name}'s ran nothing in {ANSWER_SECONDS} s"
        ) from None


def await_release(host: Host) -> None:
    """With no traffic left, no vCPU may still be held in an LLC."""
    try:
        host.wait_until(lambda: all(row["home"] is None for row in read(host)))
    except DeadlineError:
        raise SoakError(f"a stranded vCPU: one keeps its home when idle: {read(host)}") from None
