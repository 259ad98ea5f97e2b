"""`xenio metrics`: the host's counters in Prometheus's text format."""

import importlib.util
import sys

from .. import XenioError
from ..host import Host


def run(host: Host, textfile: str | None, port: int | None) -> None:
    host.require_any_xen()
    if not importlib.util.find_spec("prometheus_client"):
        raise XenioError("metrics need Prometheus's library; install python3-prometheus-client")
    from . import families, outlets

    if port is not None:
        outlets.serve(port, lambda: families.exposition(host))
    elif textfile is not None:
        outlets.replace(textfile, families.exposition(host))
    else:
        sys.stdout.buffer.write(families.exposition(host))
