"""iperf3 between guests and the host beyond the NIC."""

import json
from collections.abc import Sequence

from xenio_lab import Guest, Host, Job, LabError

TCP_FRAME_BYTES = 1448
TIMEOUT = 600
INWARDS = "-l 16K"


def start(host: Host, guest: Guest, options: str) -> Job:
    return host.outside.iperf3(guest, f"--json {options}")


def received(job: Job) -> dict[str, float]:
    """iperf3's summary of what its receiving end took in."""
    report, _ = json.JSONDecoder().raw_decode(job.succeed(TIMEOUT))
    if "error" in report:
        raise LabError(f"iperf3: {report['error']}")
    return dict(report["end"]["sum_received"])


def transfer(host: Host, guests: Sequence[Guest], options: str) -> list[dict[str, float]]:
    """With each guest at once. Returns what each receiver took in."""
    jobs = [start(host, guest, options) for guest in guests]
    return [received(job) for job in jobs]


def tcp_in(host: Host, guests: Sequence[Guest], extent: str = "-n 60M") -> float:
    """Send to each guest at once. Returns the frames delivered."""
    summaries = transfer(host, guests, f"{INWARDS} {extent}")
    return sum(each["bytes"] for each in summaries) / TCP_FRAME_BYTES
