"""xenio's settings, and its profiler."""

import re
import time
from collections.abc import Mapping, Sequence

from .. import SoakError
from ..scene import Scene, domain

NETBACK = "/sys/module/xen_netback/parameters"
PROFILE = "/tmp/soak.profile"


def _set(scene: Scene, values: Mapping[str, str]) -> None:
    scene.host.succeed(" ".join(["xenio set", *map("=".join, values.items())]))


def change(scene: Scene, turns: Sequence[Mapping[str, str]], seconds: int) -> None:
    """In each turn some settings have other values, and the rest their defaults."""
    defaults = {key: scene.defaults[key] for values in turns for key in values}
    for values in turns:
        _set(scene, {**defaults, **values})
        time.sleep(seconds)
    _set(scene, defaults)


def change_for_domain(scene: Scene, name: str, cosched: str, steal: str) -> None:
    command = f"xenio set --domain {domain(name)}"
    result = scene.host.run(f"{command} cosched={cosched} steal={steal}")
    # Another lane may have put the domain in a cpupool of the null scheduler.
    if result.status and "neither credit nor credit2" not in result.err:
        raise SoakError(f"`{command}` gave {result.status}:\n{result.out}{result.err}")
    scene.host.succeed(f"{command} cosched=default steal=default")


def flutter(scene: Scene, seconds: int, poll_us: int) -> None:
    """Flip the switches far faster than `xenio set` can."""
    scene.host.succeed(f"""
        cd {NETBACK}; read usual < xenio_poll_us; echo {poll_us} > xenio_poll_us
        while ((SECONDS <= {seconds})); do
            for to in off on; do
                for turn in {{1..5}}; do
                    for switch in xenio xenio_steer xenio_gather xenio_quiet_tx xenio_copy_large; do
                        echo off > $switch; echo on > $switch
                    done
                done
                xl set-parameters "cosched=$to steal=$to boost=$to skip-flush=$to fast-rdtsc=$to"
                xl set-parameters "keep-walks=$to halt-in-place=$to"
            done
        done
        echo $usual > xenio_poll_us""")


def surge(scene: Scene, seconds: int) -> None:
    """A dense one-way stream, which may earn naps."""
    with scene.streams.surging(scene.steady, scene.host.outside):
        time.sleep(seconds)


def record(rate: int, seconds: int) -> str:
    return f"xenoprof record -o {PROFILE} --rate {rate} --duration {seconds} 2>&1; rm {PROFILE}"


def profile(scene: Scene, rate: int, seconds: int) -> None:
    said = scene.host.succeed(record(rate, seconds), 300)
    found = re.search(r"([\d,]+) samples", said)
    if not found or not (samples := int(found[1].replace(",", ""))):
        raise SoakError(f"xenoprof took no samples: {said}")
    scene.tally["profile_samples"] += samples
