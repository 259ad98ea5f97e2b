"""TCP from the host beyond the NIC."""

import json
from collections.abc import Sequence

from xenio_lab import Guest, Host, Job, LabError

TCP_FRAME_BYTES = 1448
TIMEOUT = 600


def start_tcp(host: Host, guest: Guest, extent: str) -> Job:
    return host.outside.iperf3(guest, f"-l 16K --json {extent}")


def received(job: Job) -> dict[str, float]:
    """iperf3's summary of what its receiving end took in."""
    report, _ = json.JSONDecoder().raw_decode(job.succeed(TIMEOUT))
    if "error" in report:
        raise LabError(f"iperf3: {report['error']}")
    return dict(report["end"]["sum_received"])


def tcp_in(host: Host, guests: Sequence[Guest], extent: str = "-n 60M") -> float:
    """Send to each guest at once. Returns the frames delivered."""
    jobs = [start_tcp(host, guest, extent) for guest in guests]
    return sum(received(job)["bytes"] for job in jobs) / TCP_FRAME_BYTES
