"""Guests that come, go and move under traffic."""

import time

from .. import holdings, vcpus
from ..scene import BRIDGE, GUEST_ARGS, NOMAD_VCPUS, SLOW_SECONDS, Scene

VISITOR_NUMBER = 50
IMAGE = "/tmp/nomad"
FORK = "while sleep 0.05; do :; done"


def visit(scene: Scene, type: str, vcpus: int, seconds: int) -> None:
    """Create a guest, and destroy it in the middle of its streams."""
    host, streams = scene.host, scene.streams
    lines = [GUEST_ARGS, f'type="{type}"', f"vcpus={vcpus}", 'on_reboot="destroy"']
    visitor = host.guest("visitor", *lines, number=VISITOR_NUMBER)
    scene.tally[f"{type}_visitors"] += 1
    domid = visitor.domid()
    streams.install(visitor)
    with streams.flowing([(visitor, host.outside), (visitor, scene.steady)]) as flows:
        time.sleep(seconds)
        streams.check_checksums(visitor)
        for flow in flows:
            flow.retired = True
        visitor.destroy()
    holdings.await_end(host, domid)


def _move(scene: Scene, command: str) -> None:
    domid = scene.nomad.domid()
    with scene.streams.interrupted(scene.nomad):
        # The xl that stays behind to watch the guest must not hold the job's pipes.
        logged = f"{{ {command}; }} < /dev/null &> {IMAGE}.log || {{ tail {IMAGE}.log; exit 1; }}"
        scene.host.succeed(logged, SLOW_SECONDS)
    vcpus.call_on_each(scene.nomad, NOMAD_VCPUS)
    holdings.await_end(scene.host, domid)


def save(scene: Scene) -> None:
    _move(scene, f"xl save nomad {IMAGE} && xl restore {IMAGE} && rm {IMAGE}")


def migrate(scene: Scene) -> None:
    _move(scene, "xl migrate -s '' nomad 'xl migrate-receive'")


def replug_vif(scene: Scene) -> None:
    host, nomad = scene.host, scene.nomad
    with scene.streams.interrupted(nomad):
        host.succeed(f"xl network-detach nomad {nomad.mac}")
        nomad.succeed("while [ -e /sys/class/net/eth0 ]; do sleep 0.5; done")
        host.succeed(f"xl network-attach nomad mac={nomad.mac} bridge={BRIDGE}")
        nomad.succeed(
            "until [ -e /sys/class/net/eth0 ]; do sleep 0.5; done; "
            f"ip address add {nomad.address}/24 dev eth0; ip link set eth0 up"
        )


def pause_receiver(scene: Scene, seconds: int) -> None:
    """One guest sends flat out to another, which stops, so that the sender's slots are held."""
    streams = scene.streams
    with streams.surging(scene.steady, scene.nomad), streams.interrupted(scene.nomad):
        scene.host.succeed(f"xl pause nomad; sleep {seconds}; xl unpause nomad")
    scene.tally["paused_receivers"] += 1


def balloon(scene: Scene, mib: int) -> None:
    """Its frames and page tables change, under the walks that Xen has kept of them."""
    host, whole = scene.host, scene.nomad.memory()
    with scene.nomad.start(FORK):
        host.succeed(f"xl mem-set nomad {whole - mib}")
        host.wait_until(lambda: scene.nomad.memory() <= whole - mib // 2, SLOW_SECONDS)
        host.succeed(f"xl mem-set nomad {whole}")
        host.wait_until(lambda: scene.nomad.memory() >= whole, SLOW_SECONDS)
    scene.tally["mib_ballooned"] += mib


def replug_vcpu(scene: Scene, seconds: int) -> None:
    host, nomad, cpu = scene.host, scene.nomad, "/sys/devices/system/cpu/cpu1"
    host.succeed("xl vcpu-set nomad 1")
    nomad.succeed(f"while [ -e {cpu} ]; do sleep 0.5; done")
    time.sleep(seconds)
    host.succeed(f"xl vcpu-set nomad {NOMAD_VCPUS}")
    # The guest has no udev to do this.
    nomad.succeed(f"until [ -e {cpu}/online ]; do sleep 0.5; done; echo 1 > {cpu}/online")
    vcpus.call_on_each(nomad, NOMAD_VCPUS)
