"""What an administrator can do for KVM by hand. `make bench ONLY=kvm-tuning` tries each.

Every KVM guest has vhost-net, huge pages and kicks by a port, whatever is chosen here.
"""

from dataclasses import dataclass

from xenio_lab import Options


@dataclass(frozen=True)
class KvmTuning:
    """The defaults are Debian's."""

    one_llc: bool = False
    """The other LLCs' CPUs are offline."""
    halt_poll_us: int = 200
    """How long a vCPU that halts may spin before it sleeps."""
    vhost_cpus: str = ""
    vcpu_cpus: str = ""

    def command(self, options: Options) -> str:
        """It replaces any earlier tuning."""
        llc, every = options.cores * options.threads, f"0-{options.cpus - 1}"
        steps = [
            *(
                f"echo {int(not self.one_llc)} >/sys/devices/system/cpu/cpu{cpu}/online"
                for cpu in range(llc, options.cpus)
            ),
            f"echo {1000 * self.halt_poll_us} >/sys/module/kvm/parameters/halt_poll_ns",
            "for task in $(cat /run/kvm/*.pid)",
            f"do taskset -apc {self.vcpu_cpus or every} $task; done",
            "for task in $(pgrep -w vhost-)",
            f"do taskset -pc {self.vhost_cpus or every} $task; done",
        ]
        return "; ".join(steps)


CANDIDATES = {
    "kvm-untuned": KvmTuning(),
    "kvm-one-llc": KvmTuning(one_llc=True),
    "kvm-no-poll": KvmTuning(one_llc=True, halt_poll_us=0),
    "kvm-own-cpus": KvmTuning(one_llc=True, vhost_cpus="0", vcpu_cpus="1"),
    "kvm-own-cpus-no-poll": KvmTuning(one_llc=True, halt_poll_us=0, vhost_cpus="0", vcpu_cpus="1"),
}
BEST = CANDIDATES["kvm-no-poll"]
