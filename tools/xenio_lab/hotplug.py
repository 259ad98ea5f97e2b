"""Commands for dom0 that take the host's CPUs away and give them back."""

from collections.abc import Sequence

HPTOOL = "/usr/lib/xen-4.*/bin/xen-hptool"


def offline(cpus: Sequence[int]) -> str:
    return "; ".join(f"{HPTOOL} cpu-offline {cpu}" for cpu in cpus)


def online(cpus: Sequence[int]) -> str:
    return "; ".join(f"{HPTOOL} cpu-online {cpu}" for cpu in cpus)


def _listed(cpus: Sequence[int]) -> str:
    return ",".join(map(str, cpus))


def make_side_pool(cpus: Sequence[int], sched: str) -> str:
    """Moves them from Pool-0 to a new cpupool named `side`."""
    return (
        f"xl cpupool-cpu-remove Pool-0 {_listed(cpus)}; "
        f"""xl cpupool-create 'name="side"' 'sched="{sched}"' 'cpus="{_listed(cpus)}"'"""
    )


def end_side_pool(cpus: Sequence[int]) -> str:
    """Its domains must have left it."""
    return f"xl cpupool-destroy side; xl cpupool-cpu-add Pool-0 {_listed(cpus)}"
