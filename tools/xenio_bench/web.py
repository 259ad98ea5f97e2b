"""nginx in a guest, driven by wrk from the host beyond the NIC."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from shlex import quote

from xenio_lab import Guest, Host, LabError

from .workloads import TIMEOUT

PAGE_BYTES = 16 << 10
CONNECTIONS = 16
SPARE_FILES = 496  # with CONNECTIONS, nginx's default
CONFIG = """
user root;
pid /tmp/nginx.pid;
worker_rlimit_nofile {files};
events {{ worker_connections {files}; multi_accept {at_once}; }}
http {{ access_log off; sendfile on; server {{ listen 80 backlog={files}; root /srv; }} }}
"""


def serve(guest: Guest, page_bytes: int = PAGE_BYTES, connections: int = CONNECTIONS) -> None:
    # Otherwise a busy nginx accepts one connection in each round of those that it has.
    at_once = "on" if connections > CONNECTIONS else "off"
    config = CONFIG.format(files=connections + SPARE_FILES, at_once=at_once)
    guest.succeed(
        f"mkdir -p /srv /var/lib/nginx; head -c {page_bytes} /dev/urandom >/srv/page; "
        f"echo {quote(config)} >/tmp/nginx.conf; "
        "nginx -e /tmp/nginx.log -c /tmp/nginx.conf >/dev/null"
    )
    guest.wait_for_port(80)


def answered(output: str) -> int:
    """The requests in wrk's output, which must all have succeeded."""
    found = re.search(r"(\d+) requests in", output)
    if not found or not int(found[1]) or re.search("Non-2xx|Socket errors", output):
        raise LabError(f"nginx did not answer all of wrk's requests:\n{output}")
    return int(found[1])


def browse(host: Host, guest: Guest, seconds: int) -> int:
    """Returns the requests answered."""
    options = f"--threads 1 --connections {CONNECTIONS} --duration {seconds} --timeout 60"
    return answered(host.outside.succeed(f"wrk {options} http://{guest.address}/page", TIMEOUT))


@contextmanager
def crowd(host: Host, guest: Guest, connections: int) -> Iterator[None]:
    """Keep that many connections asking for the page, from when all are open."""
    options = f"--threads 1 --connections {connections} --duration 1h --timeout {TIMEOUT}"
    command = f"ulimit -n {connections + SPARE_FILES}; wrk {options} http://{guest.address}/page"
    established = f"ss -Htn state established dst {guest.address}:80 | wc -l"
    with host.outside.start(command) as job:
        host.wait_until(
            lambda: not job.running or int(host.outside.succeed(established)) >= connections,
            TIMEOUT,
        )
        if not job.running:
            raise LabError(f"wrk ended: {job.wait().err}")
        yield
