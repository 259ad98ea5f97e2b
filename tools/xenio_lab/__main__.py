"""`scripts/lab`."""

import argparse
import math
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import fields
from pathlib import Path
from typing import BinaryIO

from xenio.arguments import Whole, duration
from xenio_build.config import KERNELS
from xenio_build.steps import say

from . import compare, terminal
from .errors import DeadlineError, LabError
from .host import Host
from .logs import new_run
from .options import DOM0_TYPES, SCHEDULERS, SHAPES, Options
from .pace import PACES

TIMED_OUT, FAILED, INTERRUPTED = 124, 125, 130
MOST_REPEATS = 1000
FAILURE_BYTES = 4096  # of what a failed script printed, the end that is shown
EPILOG = (
    f"The exit status is the script's; {TIMED_OUT} after a timeout; {FAILED} when the lab fails; "
    f"{INTERRUPTED} when interrupted. See docs/lab.md."
)


def _host_options() -> argparse.ArgumentParser:
    common = argparse.ArgumentParser(add_help=False)
    add = common.add_argument
    add("--sched", choices=SCHEDULERS, default=Options.sched, help="Xen's (%(default)s)")
    add(
        "--host",
        choices=SHAPES,
        default=Options.host,
        help="what an LLC is: a socket, a socket with a NUMA node of its own, or a die of the one "
        "socket (%(default)s)",
    )
    for name, meaning in (
        ("llcs", "last-level caches"),
        ("cores", "cores in each LLC"),
        ("threads", "threads in each core"),
        ("dom0-vcpus", "dom0's vCPUs"),
        ("nic-queues", "the NIC's pairs of queues"),
        ("memory", "the host's memory in MiB, of which dom0 takes 1,024"),
    ):
        default = getattr(Options, name.replace("-", "_"))
        add(f"--{name}", type=int, default=default, metavar="N", help=f"{meaning} ({default})")
    add("--nic-rss", action="store_true", help="a hash chooses each flow's receive queue")
    add("--dom0", choices=DOM0_TYPES, default=Options.dom0, help="its type (%(default)s)")
    add("--xen-args", default="", metavar="ARGS", help="more for Xen's command line")
    add("--kernel", choices=KERNELS, default=Options().kernel, help="dom0's (%(default)s)")
    add("--debug", action="store_true", help="a hypervisor with assertions")
    add("--lockdep", action="store_true", help="a dom0 kernel with lock, slab and sleep checks")
    add("--icount", action="store_true", help="a clock that counts instructions")
    add(
        "--pace",
        choices=PACES,
        default=PACES[0],
        help="hardware slows the nested clock while the script runs, so that timers weigh as they "
        "do on a real CPU (%(default)s)",
    )
    add("--meter", action="store_true", help="load the meter, for lab-meter")
    add("--model", default=Options.model, help="the meter's caches: llc, none, or a machine")
    add("--out", type=Path, metavar="DIR", help="where files written to $OUT go (build/lab/runs)")
    add(
        "--copy",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="put a file or a directory in dom0, under $IN; may be repeated",
    )
    add(
        "--timeout",
        type=duration,
        default=math.inf,
        metavar="SECONDS",
        help="the longest that the script may take once dom0 is up (no limit)",
    )
    return common


def parser() -> argparse.ArgumentParser:
    common = _host_options()
    top = argparse.ArgumentParser(
        prog="scripts/lab", description="Boot a nested Xen host.", epilog=EPILOG
    )
    commands = top.add_subparsers(dest="command", required=True)
    run = commands.add_parser("run", parents=[common], epilog=EPILOG, help="run a script in dom0")
    both = commands.add_parser(
        "compare",
        parents=[common],
        epilog=EPILOG,
        help="run a script on stock Xen and on xenio in turn, and compare what it meters",
        description="For each report that the script saves with `lab-meter stop`, print every "
        "figure on stock Xen and on xenio, with their ratio and its 95% interval. The meter is "
        "always on. Each boot has its own directory under --out, with the script's files, and "
        "what it printed in output.txt.",
    )
    shell = commands.add_parser("shell", parents=[common], help="get a prompt in dom0")
    for each in (run, shell):
        each.add_argument("--stock", action="store_true", help="Debian's Xen and modules")
    run.add_argument("--kvm", action="store_true", help="Debian's KVM and vhost-net, and no Xen")
    both.add_argument(
        "--repeats",
        type=Whole(1, MOST_REPEATS),
        default=3,
        metavar="N",
        help="boots of each (%(default)s)",
    )
    for each in (run, both):
        each.add_argument("script", metavar="SCRIPT", help="a bash script, or - for standard input")
    return top


def _read_script(name: str) -> bytes:
    try:
        script = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
    except OSError as error:
        raise LabError(f"cannot read the script {name}: {error.strerror}") from None
    if b"\0" in script[:256]:
        raise LabError(f"{name} is not a bash script in ASCII or UTF-8")
    # bash would take a byte-order mark and carriage returns for parts of commands.
    return script.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")


class ScriptFailedError(Exception):
    """Its argument is the script's status."""


def _run(host: Host, script: bytes, timeout: float, streams: tuple[BinaryIO, BinaryIO]) -> int:
    (host.logs.directory / "script").write_bytes(script)
    try:
        return host.start("bash /lab/logs/script", streams).wait(timeout).status
    except DeadlineError:
        raise DeadlineError(f"the script took over {timeout:g} s\n{host.logs.tail()}") from None


@contextmanager
def _booted(options: Options, pace: str) -> Iterator[Host]:
    if pace == "hardware" and options.icount:
        raise LabError("--pace hardware and --icount both set the clock; choose one")
    with Host(options) as host:
        try:
            with host.clock.slowed() if pace == "hardware" else nullcontext():
                yield host
        except KeyboardInterrupt:
            say(host.logs.tail())
            raise
        if faults := host.logs.faults():
            say("\n  ".join([f"the consoles in {host.logs.directory} show faults:", *faults[:10]]))
        if not options.out and any(host.out.iterdir()):
            say(f"files written to $OUT are in {host.out}")


def _compare(options: Options, script: bytes, arguments: argparse.Namespace) -> int:
    def run(options: Options) -> compare.Run:
        with (
            _booted(options, arguments.pace) as host,
            (log := host.out / "output.txt").open("wb") as output,
        ):
            status = _run(host, script, arguments.timeout, (output, output))
        if status:
            sys.stderr.buffer.write(log.read_bytes()[-FAILURE_BYTES:])
            sys.stderr.flush()
            say(f"the script gave {status} on {options}; all that it printed is in {log}")
            raise ScriptFailedError(status)
        return {name: compare.figures(report) for name, report in host.reports.items()}

    out = options.out or new_run() / "out"
    try:
        runs = compare.take_turns(options, arguments.repeats, out, run)
    except ScriptFailedError as failure:
        return int(failure.args[0])
    print(compare.summary(*runs))
    say(f"each boot's reports are in {out}")
    return 0


def _session(arguments: argparse.Namespace) -> int:
    names = {field.name for field in fields(Options)}
    given = {name: value for name, value in vars(arguments).items() if name in names}
    given["copy"] = tuple(arguments.copy)
    given["meter"] |= arguments.command == "compare"
    options = Options(**given)
    if arguments.command == "shell":
        with _booted(options, arguments.pace) as host:
            return terminal.interact(host, arguments.timeout)
    script = _read_script(arguments.script)
    if arguments.command == "compare":
        return _compare(options, script, arguments)
    with _booted(options, arguments.pace) as host:
        return _run(host, script, arguments.timeout, (sys.stdout.buffer, sys.stderr.buffer))


def main() -> int:
    arguments = parser().parse_args()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        return _session(arguments)
    except LabError as error:
        say(str(error))
        return TIMED_OUT if isinstance(error, DeadlineError) else FAILED
    except KeyboardInterrupt:
        say("interrupted")
        return INTERRUPTED


if __name__ == "__main__":
    sys.exit(main())
