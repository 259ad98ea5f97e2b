"""Recording in dom0, and reading the profile on the machine that runs the tests."""

import re
from contextlib import contextmanager

from xenoprof import analysis

FILE = "profile.data"
RECORD = f"xenoprof record -o $OUT/{FILE}"
# A command that says when sampling has begun, and which process records.
WAIT = "sh -c 'echo $PPID; exec sleep 600'"


def read(host):
    return analysis.load(host.out / FILE)


def record(host, options):
    host.succeed(f"{RECORD} {options}", 300)
    return read(host)


@contextmanager
def recording(host, options=""):
    """Gives the job and the recorder's process id, once it samples."""
    with host.start(f"{RECORD} {options} -- {WAIT}") as job:
        host.wait_until(lambda: job.out or not job.running, 300)
        assert job.running, job.wait()
        yield job, int(job.out)


def interrupt(host, job, pid):
    host.succeed(f"kill -INT {pid}")
    return interrupted(host, job)


def interrupted(host, job):
    result = job.wait(300)
    assert result.status == 130, result
    return read(host)


def symbols(profile, owner):
    """Samples by name, largest first."""
    return {row["symbol"]: row["samples"] for row in profile.rows() if row["owner"] == owner}


def copy_kallsyms(host, guest):
    """Returns where it is in dom0."""
    path = f"/tmp/{guest.name}.kallsyms"
    serve = "import socket,sys; sys.stdout.buffer.write(socket.create_server(('', 5300))"
    with host.start(f"python3 -Sc \"{serve}.accept()[0].makefile('rb').read())\" >{path}") as job:
        host.wait_for_port(5300)
        guest.succeed(f"dd if=/proc/kallsyms obs=64K >/dev/tcp/{host.address}/5300")
        job.succeed()
    return path


def domids(host):
    """Xen's own list, in which a domain that lingers has no name."""
    return {int(domid) for domid in re.findall(r"^\S+ +(\d+) ", host.succeed("xl list"), re.M)}
