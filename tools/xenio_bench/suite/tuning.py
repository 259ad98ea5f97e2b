"""What an administrator can do for stock Xen by hand. `make bench ONLY=tuning` tries each."""

from dataclasses import dataclass, replace

from xenio_lab import Options, loads


@dataclass(frozen=True)
class Tuning:
    """The defaults put dom0 and the guests in the first LLC, and change nothing else."""

    dom0: tuple[str, str] = ("0-1", "0-1")
    """The CPUs of each of its vCPUs."""
    guest: str = "0-1"
    peer: str = "0-1"
    """Every second guest, on a host with a second LLC."""
    ratelimit_us: int = 1000
    timeslice_ms: int = 30
    """Credit's alone."""
    queue_length: int = 32
    """Of each vif."""
    defer_us: int = 0
    """How long dom0 polls the NIC and the vifs by a timer before it takes interrupts again."""
    one_io_vcpu: bool = False

    def command(self, options: Options) -> str:
        """It replaces any earlier tuning, except that it does not undo `one_io_vcpu`."""
        timeslice = f" -t {self.timeslice_ms}" * (options.sched == "credit")
        steps = [
            *(f"xl vcpu-pin 0 {vcpu} {cpus}" for vcpu, cpus in enumerate(self.dom0)),
            f"cpus=({self.guest} {self.peer if options.llcs > 1 else self.guest})",
            "for name in $(xl list | grep -o '^guest[0-9]*')",
            "do xl vcpu-pin $name all ${cpus[${name#guest} % 2]}; done",
            f"xl sched-{options.sched} -s -r {self.ratelimit_us}{timeslice}",
            "cd /sys/class/net",
            f"for vif in vif*; do echo {self.queue_length} >$vif/tx_queue_len; done",
            f"for nic in eth0 vif*; do echo {1000 * self.defer_us} >$nic/gro_flush_timeout",
            f"echo {int(self.defer_us > 0)} >$nic/napi_defer_hard_irqs; done",
            *[loads.confine_io(1)] * self.one_io_vcpu,
        ]
        return "; ".join(steps)


OWN_CPUS = Tuning(("0", "0"), "1", "1")
SHORT_SLICES = {
    "slice-5ms": Tuning(timeslice_ms=5),
    "slice-1ms": Tuning(timeslice_ms=1, ratelimit_us=100),
}
CANDIDATES = {
    "one-llc": Tuning(),
    "peer-apart": Tuning(peer="2-3"),
    "own-cpus": OWN_CPUS,
    "limit-0": Tuning(ratelimit_us=0),
    "limit-5ms": Tuning(ratelimit_us=5000),
    "long-queue": Tuning(queue_length=1000),
    "defer": Tuning(defer_us=200),
    "one-io-vcpu": Tuning(one_io_vcpu=True),
    "one-io-vcpu-5ms": Tuning(one_io_vcpu=True, ratelimit_us=5000),
    "own-cpus-one-io-vcpu": replace(OWN_CPUS, one_io_vcpu=True),
    "own-cpus-one-io-vcpu-5ms": replace(OWN_CPUS, one_io_vcpu=True, ratelimit_us=5000),
    "own-cpus-one-io-vcpu-20ms": replace(OWN_CPUS, one_io_vcpu=True, ratelimit_us=20000),
}
BEST = CANDIDATES["one-io-vcpu-5ms"]
