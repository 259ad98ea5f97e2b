"""Traffic from the host beyond the NIC, and what it costs."""

import json
import re
from collections.abc import Callable, Sequence

from xenio_lab import Guest, Host, Job, LabError
from xenio_meter import Report

from .figures import Figures

TCP_FRAME_BYTES = 1448
PINGS = 2000
TIMEOUT = 600


def start_tcp(host: Host, guest: Guest, extent: str) -> Job:
    return host.outside.iperf3(guest, f"-l 16K --json {extent}")


def received(job: Job) -> dict[str, float]:
    """iperf3's summary of what its receiving end took in."""
    report, _ = json.JSONDecoder().raw_decode(job.succeed(TIMEOUT))
    if "error" in report:
        raise LabError(f"iperf3: {report['error']}")
    return dict(report["end"]["sum_received"])


def throughput(host: Host, guest: Guest, seconds: int) -> float:
    """Mb/s of TCP into a guest."""
    return received(start_tcp(host, guest, f"-t {seconds}"))["bits_per_second"] / 1e6


def tcp_in(host: Host, guests: Sequence[Guest], extent: str = "-n 60M") -> float:
    """Send to each guest at once. Returns the frames delivered."""
    jobs = [start_tcp(host, guest, extent) for guest in guests]
    return sum(received(job)["bytes"] for job in jobs) / TCP_FRAME_BYTES


def warm_up(host: Host, guests: Sequence[Guest]) -> None:
    tcp_in(host, guests, "-t 2")


def flood_ping(host: Host, guest: Guest, count: int) -> tuple[int, float]:
    """Returns the round trips made, and their mean in milliseconds."""
    summary = host.outside.succeed(f"ping -q -f -c {count} {guest.address}", TIMEOUT)
    if not (found := re.search(r"(\d+) received.*= [\d.]+/([\d.]+)/", summary, re.DOTALL)):
        raise LabError(f"ping gave no round trips:\n{summary}")
    return int(found[1]), float(found[2])


def per_frame(host: Host, workload: Callable[[], float]) -> Figures:
    """Meter a workload that returns its number of frames."""
    host.meter.start()
    frames = workload()
    return costs(host.meter.stop(), frames)


def costs(report: Report, frames: float) -> Figures:
    everything, on_host = report.total(), report.total("xen", "dom0")
    return {
        "host_instructions": on_host.instructions / frames,
        "spinning": on_host.spinning / frames,
        "bridge_instructions": report.total("dom0", module="bridge").instructions / frames,
        "cross_llc_lines": everything.cross_llc / frames,
        "guests_cross_llc_lines": (everything.cross_llc - on_host.cross_llc) / frames,
        "modelled_cycles": everything.cycles / frames,
    }
