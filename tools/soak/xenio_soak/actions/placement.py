"""Where vCPUs may run. Pins outlast their action, so CPUs leave from under them."""

from collections.abc import Sequence

from .. import SoakError, vcpus
from ..scene import SLOW_SECONDS, Scene, domain

HPTOOL = "/usr/lib/xen-4.17/bin/xen-hptool"


def _everyone_runs(scene: Scene) -> None:
    vcpus.call_on_each(scene.host, scene.host.options.dom0_vcpus)
    vcpus.call_on_each(scene.steady, 1)


def _for_a_while(scene: Scene, change: str, seconds: int, undo: str) -> None:
    scene.host.succeed(f"{change}; sleep {seconds}; {undo}", SLOW_SECONDS)
    _everyone_runs(scene)


def pin(scene: Scene, **masks: Sequence[str]) -> None:
    """`masks` has a hard and a soft affinity for each domain."""
    for name, (hard, soft) in masks.items():
        scene.host.succeed(f"xl vcpu-pin {domain(name)} all {hard} {soft}")
    _everyone_runs(scene)


def pause(scene: Scene, seconds: int) -> None:
    with scene.streams.ledger.outage(scene.streams.ledger.flows("steady")):
        _for_a_while(scene, "xl pause steady", seconds, "xl unpause steady")


def hotplug(state: str, cpus: Sequence[int]) -> str:
    return "; ".join(f"{HPTOOL} cpu-{state} {cpu}" for cpu in cpus)


def offline(scene: Scene, cpus: Sequence[int], seconds: int) -> None:
    _for_a_while(scene, hotplug("offline", cpus), seconds, hotplug("online", cpus))


def cpupool(scene: Scene, cpus: Sequence[int], sched: str, seconds: int) -> None:
    listed = ",".join(map(str, cpus))
    _for_a_while(
        scene,
        f"xl cpupool-cpu-remove Pool-0 {listed}; "
        f"""xl cpupool-create 'name="side"' 'sched="{sched}"' 'cpus="{listed}"'; """
        "xl cpupool-migrate steady side",
        seconds,
        "xl cpupool-migrate steady Pool-0; xl cpupool-destroy side; "
        f"xl cpupool-cpu-add Pool-0 {listed}",
    )
    # xl passes over a CPU that Xen would not move, and still succeeds.
    pools = scene.host.succeed("xl cpupool-list").splitlines()[1:]
    if [row.split()[:2] for row in pools] != [["Pool-0", str(scene.host.options.cpus)]]:
        raise SoakError(f"the CPUs are not all back in Pool-0: {pools}")


def replug_vcpu(scene: Scene, seconds: int) -> None:
    online = "/sys/devices/system/cpu/cpu1/online"
    _for_a_while(scene, f"echo 0 > {online}", seconds, f"echo 1 > {online}")
