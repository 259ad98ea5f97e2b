"""nginx in a guest, driven by wrk from the host beyond the NIC."""

import re
from shlex import quote

from xenio_lab import Guest, Host, LabError

from ..workloads import TIMEOUT

PAGE_BYTES = 16 << 10
CONNECTIONS = 16
CONFIG = """
user root;
pid /tmp/nginx.pid;
events {}
http { access_log off; sendfile on; server { listen 80; root /srv; } }
"""


def serve(guest: Guest) -> None:
    guest.succeed(
        f"mkdir -p /srv /var/lib/nginx; head -c {PAGE_BYTES} /dev/urandom >/srv/page; "
        f"echo {quote(CONFIG)} >/tmp/nginx.conf; "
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
