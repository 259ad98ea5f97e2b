"""Takes the captures on which the policies are compared, all in one boot."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import NamedTuple

from xenio_bench import web
from xenio_bench.workloads import TIMEOUT
from xenio_build.steps import say
from xenio_lab import Guest, Host, LabError, Options

from ... import machine
from ..figures import GUEST, HOG
from .measures import MACHINE

SMALL_PAYLOAD, BURST, PORT = 18, 16, 11111  # the payload makes Ethernet's shortest frame
CONNECTIONS, PAGE_BYTES = 1024, 1024
STREAM_MEMORY = "echo streaming; exec dd if=/dev/zero of=/dev/null bs=32M"


class Workload(NamedTuple):
    traffic: Callable[[Host, Guest, Guest], AbstractContextManager[object]]
    """Takes the guest that receives, and the other."""
    warm_up: int
    packets: int


def _bulk(host: Host, guest: Guest, _: Guest) -> AbstractContextManager[object]:
    return host.outside.stream_to(guest, "-l 16K")


@contextmanager
def _small(host: Host, guest: Guest, _: Guest) -> Iterator[None]:
    """Each burst waits for an answer. A set rate would swamp a metered guest, or leave it idle."""
    where = f"-i {guest.address} -p {PORT}"
    # sockperf sizes its log by the rate and the time, so it needs a limit on both.
    bursts = f"-m {SMALL_PAYLOAD} --burst {BURST} --mps 10000 -t {TIMEOUT}"
    with guest.start(f"exec sockperf server {where}"):
        guest.succeed(f"until grep -q ':{PORT:04X} ' /proc/net/udp; do sleep 0.1; done")
        with host.outside.start(f"exec sockperf ping-pong {where} {bursts}"):
            yield


def _many(host: Host, guest: Guest, _: Guest) -> AbstractContextManager[object]:
    return web.crowd(host, guest, CONNECTIONS)


@contextmanager
def _beside_a_hog(host: Host, guest: Guest, hog: Guest) -> Iterator[None]:
    with _bulk(host, guest, hog), hog.start(STREAM_MEMORY) as job:
        host.wait_until(lambda: job.out)
        yield
        if not job.running:
            raise LabError(f"the memory-hungry guest stopped: {job.wait().err}")


# 5,500 full frames have as many lines as the LLC.
WORKLOADS = {
    "tcp": Workload(_bulk, 6000, 6000),
    "small": Workload(_small, 2000, 3000),
    "hog": Workload(_beside_a_hog, 2000, 6000),
    "connections": Workload(_many, 2500, 4000),
}


def paths(directory: Path) -> dict[str, Path]:
    return {name: directory / f"{name}.capture" for name in WORKLOADS}


def _await_packets(host: Host, packets: int) -> None:
    goal = host.meter.packets() + packets
    host.wait_until(lambda: host.meter.packets() >= goal, TIMEOUT)


def _take(host: Host, workload: Workload, path: Path) -> None:
    host.meter.capture(path, note=str(host.options))
    _await_packets(host, workload.warm_up)
    host.meter.mark()
    _await_packets(host, workload.packets)
    dca = host.meter.stop().dca
    if dca.to_json()["unreadable"] or not dca.packets(GUEST):
        raise LabError(f"the engine could not follow the NIC's rings for {path.name}")


def take(directory: Path, sched: str) -> None:
    shape = machine.load(MACHINE)
    options = Options(
        sched=sched, llcs=shape.llcs, cores=shape.cores_per_llc, meter=True, model=MACHINE
    )
    directory.mkdir(parents=True, exist_ok=True)
    with Host(options) as host:
        guest, hog = host.guests([GUEST, HOG], "memory=384")
        web.serve(guest, PAGE_BYTES, CONNECTIONS)
        host.meter.start()
        for name, path in paths(directory).items():
            say(f"  capturing {name}")
            with WORKLOADS[name].traffic(host, guest, hog):
                _take(host, WORKLOADS[name], path)
        host.check_consoles()
