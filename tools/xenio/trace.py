"""`xenio trace`: sample packets for a time, or while a command runs."""

import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from . import XenioError
from .host import Host
from .samples import Sampler, sampling
from .trace_report import Findings

READ_SECONDS = 0.1


class Options(NamedTuple):
    seconds: float
    every: int
    domain: str | None
    json: bool
    program: list[str]


@contextmanager
def _stop_signals() -> Iterator[list[int]]:
    """Those that have come. An exception instead could leave a sample half counted."""
    caught: list[int] = []
    before = {
        number: signal.signal(number, lambda number, _: caught.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _running(options: Options) -> Iterator[subprocess.Popen[bytes] | None]:
    if not options.program:
        yield None
        return
    try:
        child = subprocess.Popen(options.program, stdout=2 if options.json else None)
    except OSError as error:
        raise XenioError(f"cannot run {options.program[0]}: {error.strerror}") from error
    try:
        yield child
    finally:
        child.terminate()


def _collect(sampler: Sampler, findings: Findings, options: Options, stop: list[int]) -> int:
    """Returns the program's exit status, if it ended the trace."""
    start, status, last = time.monotonic(), None, False
    with _running(options) as child:
        while not last:
            time.sleep(max(min(READ_SECONDS, start + options.seconds - time.monotonic()), 0))
            status = child.poll() if child else None
            findings.seconds = time.monotonic() - start
            last = bool(stop) or status is not None or findings.seconds >= options.seconds
            findings.add(sampler.read())
    findings.lost = sampler.lost
    return 0 if stop else status or 0


def run(host: Host, options: Options) -> None:
    if not host.is_root():
        raise XenioError("not root: only root may trace packets")
    host.netback.require_xenio()
    domid = None
    if options.domain is not None:
        domid = host.find_domain(host.netback.domids(), options.domain, "no such guest with a vif")

    findings = Findings(host, options.every)
    until = f"until {options.program[0]} ends" if options.program else f"for {options.seconds:g} s"
    with _stop_signals() as stop, sampling(options.every, domid) as sampler:
        print(f"xenio: tracing {until}; Ctrl-C stops", file=sys.stderr, flush=True)
        status = _collect(sampler, findings, options, stop)

    if options.json:
        print(findings.to_json(), flush=True)
    elif findings.paths:
        print(findings.to_text(), flush=True)
    if status:
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        raise XenioError(f"{options.program[0]} {how}")
    if not findings.paths:
        whose = "a guest" if options.domain is None else options.domain
        hint = "; with little traffic, try --every 1" if options.every > 1 else ""
        raise XenioError(f"no packet to or from {whose} was sampled{hint}")
