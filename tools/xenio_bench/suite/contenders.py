"""The ways in which a host is set up, to be compared."""

from collections.abc import Callable
from dataclasses import dataclass

from xenio_lab import Options

from . import kvm_tuning, tuning

SYSTEMS = ("stock", "xenio", "kvm")
FEATURES = (
    "cosched", "steal", "boost", "netback", "steer", "gather", "quiet-tx", "copy-large", "bridge",
    "skip-flush", "fast-rdtsc", "keep-walks", "halt-in-place",
)  # fmt: skip

# Two rules for each vif, as upstream's hotplug script adds them.
PHYSDEV = """
modprobe br_netfilter
for vif in $(ls /sys/class/net | grep ^vif); do
    for way in in out; do
        iptables -I FORWARD -m physdev --physdev-is-bridged --physdev-$way $vif -j ACCEPT
    done
done"""
OPEN_VSWITCH = """
ip link delete xenbr0
/usr/share/openvswitch/scripts/ovs-ctl start --system-id=lab </dev/null &>/tmp/ovs.log
ovs-vsctl add-br xenbr0 -- add-port xenbr0 eth0
ip address add 192.0.2.1/24 dev xenbr0
ip link set xenbr0 up
echo 'vif.default.script="vif-openvswitch"' >>/etc/xen/xl.conf"""


@dataclass(frozen=True)
class Contender:
    system: str
    """One of SYSTEMS."""
    switch: Callable[[Options], str] | None = None
    """A command for a running host."""
    switch_back: str = ""
    """Not needed if the later contenders' switches replace this one's."""
    before_guests: str = ""
    after_guests: str = ""
    """A contender with either of these has a boot to itself."""
    proof: str = ""
    """A command that succeeds only if traffic has gone the way that it should."""

    @property
    def shares_boots(self) -> bool:
        return not (self.before_guests or self.after_guests)


def _without(feature: str) -> Contender:
    default = "auto" if feature == "bridge" else "on"
    command = f"xenio set {feature}="
    return Contender("xenio", lambda _: f"{command}off", f"{command}{default}")


# In a boot the rivals run in this order, so those that change nothing come first,
# and tunings that cannot be undone come after those that can.
CONTENDERS = {
    "stock": Contender("stock"),
    **{
        name: Contender("stock", each.command)
        for name, each in (tuning.SHORT_SLICES | tuning.CANDIDATES).items()
    },
    "tuned": Contender("stock", tuning.BEST.command),
    "netfilter": Contender(
        "stock",
        after_guests=PHYSDEV,
        proof="iptables-save -c | grep -E '^.[1-9].*physdev'",
    ),
    "ovs": Contender(
        "stock", before_guests=OPEN_VSWITCH, proof="ovs-dpctl show | grep 'lookups: hit:[1-9]'"
    ),
    "xenio": Contender("xenio"),
    **{f"no-{feature}": _without(feature) for feature in FEATURES},
    **{name: Contender("kvm", each.command) for name, each in kvm_tuning.CANDIDATES.items()},
    "kvm": Contender("kvm", kvm_tuning.BEST.command, proof="pgrep -w vhost-"),
}
