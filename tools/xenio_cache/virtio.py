"""Where the receive rings of a QEMU machine's virtio NICs are."""

from collections.abc import Iterator
from typing import NamedTuple

from xenio_meter import MeterError
from xenio_meter.qmp import Qmp


class Ring(NamedTuple):
    descriptors: int
    used: int
    size: int
    header_bytes: int
    mergeable: bool


def _header_bytes(features: set[str]) -> int:
    if "VIRTIO_NET_F_HASH_REPORT" in features:
        return 20
    return 12 if features & {"VIRTIO_F_VERSION_1", "VIRTIO_NET_F_MRG_RXBUF"} else 10


def _rings_of(qmp: Qmp, path: str) -> Iterator[Ring]:
    status = qmp.execute("x-query-virtio-status", path=path)
    agreed = status["guest-features"]
    described = agreed["transports"] + agreed.get("dev-features", [])
    features = {text.partition(":")[0] for text in described}
    if "VIRTIO_F_RING_PACKED" in features:
        raise MeterError(f"the NIC {path} has packed rings; the full model reads only split ones")
    # Receive and transmit queues alternate. A last, odd one is for control.
    for number in range(0, status["num-vqs"] - 1, 2):
        queue = qmp.execute("x-query-virtio-queue-status", path=path, queue=number)
        if queue["vring-desc"]:
            place = queue["vring-desc"], queue["vring-used"], queue["vring-num"]
            yield Ring(*place, _header_bytes(features), "VIRTIO_NET_F_MRG_RXBUF" in features)


def receive_rings(qmp: Qmp) -> list[Ring]:
    """Those that a driver has set up."""
    nics = [each["path"] for each in qmp.execute("x-query-virtio") if each["name"] == "virtio-net"]
    return [ring for path in nics for ring in _rings_of(qmp, path)]
