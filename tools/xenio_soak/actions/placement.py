"""Where vCPUs may run. Pins outlast their action, so CPUs leave from under them."""

from collections.abc import Sequence

from xenio_lab import hotplug

from .. import SoakError, vcpus
from ..scene import SLOW_SECONDS, Scene, domain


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


def offline(scene: Scene, cpus: Sequence[int], seconds: int) -> None:
    _for_a_while(scene, hotplug.offline(cpus), seconds, hotplug.online(cpus))


def cpupool(scene: Scene, cpus: Sequence[int], sched: str, seconds: int) -> None:
    _for_a_while(
        scene,
        f"{hotplug.make_side_pool(cpus, sched)}; xl cpupool-migrate steady side",
        seconds,
        f"xl cpupool-migrate steady Pool-0; {hotplug.end_side_pool(cpus)}",
    )
    # xl passes over a CPU that Xen would not move, and still succeeds.
    pools = scene.host.succeed("xl cpupool-list").splitlines()[1:]
    if [row.split()[:2] for row in pools] != [["Pool-0", str(scene.host.options.cpus)]]:
        raise SoakError(f"the CPUs are not all back in Pool-0: {pools}")


def replug_vcpu(scene: Scene, seconds: int) -> None:
    online = "/sys/devices/system/cpu/cpu1/online"
    _for_a_while(scene, f"echo 0 > {online}", seconds, f"echo 1 > {online}")
