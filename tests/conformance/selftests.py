"""Runs Linux's network selftests in dom0, on Debian's bridge module or on ours."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from xenio_build.linux import SELFTESTS

RUNNER = Path(__file__).with_name("run-selftest")
SCRIPT_SECONDS = 1200
SKIPPED = 4  # kselftest's exit status

LOAD = {
    "debian": "insmod /lib/modules/$(uname -r)/kernel/net/bridge/bridge.ko*",
    "xenio": "insmod /lib/modules/$(uname -r)/updates/bridge.ko xenio_mode=auto",
}
UNLOAD = """
    shopt -s nullglob
    for holder in /sys/module/bridge/holders/*; do rmmod "${holder##*/}"; done
    rmmod bridge
"""

# The forwarding scripts name every case. The netfilter ones print a verdict and a sentence.
CASE = re.compile(
    r"TEST: (?P<name>.*?) *\[ *(?P<verdict>\w+) *\]|(?P<word>PASS|FAIL|ERROR|SKIP): (?P<text>.*)"
)
NAMESPACE_SUFFIX = re.compile(r"\b(ns\w+)-\w{6}\b")  # random


def parse_cases(output):
    """(name, verdict) for each case, in order: a script may use a name twice."""
    matches = filter(None, map(CASE.fullmatch, output.splitlines()))
    return [
        (NAMESPACE_SUFFIX.sub(r"\1", case["name"] or case["text"]), case["verdict"] or case["word"])
        for case in matches
    ]


@dataclass(frozen=True)
class Run:
    status: int
    cases: list[tuple[str, str]]
    fast_frames: int

    def named(self, *verdicts):
        return [name for name, verdict in self.cases if verdict in verdicts]


def loaded_module(host):
    parameter = "/sys/module/bridge/parameters/xenio_mode"
    script = f"test -d /sys/module/bridge; test -e {parameter} && echo xenio || echo debian"
    return host.succeed(script).strip()


def load_module(host, module):
    """Every bridge goes, xenbr0 too, and so does any filter that an earlier script loaded."""
    # The last script's namespaces die in the background, and hold modules until then.
    host.wait_until(lambda: host.run(UNLOAD).status == 0)
    host.succeed(LOAD[module])


def run_selftest(host, module, script, only=""):
    """`script` is relative to the network selftests. `only` picks some of its cases."""
    path = f"/lab/kernel/linux-source-{host.options.kernel}/{SELFTESTS}/{script}"
    host.succeed(f"ls {path}")
    if not (host.out / RUNNER.name).exists():
        shutil.copy(RUNNER, host.out)

    load_module(host, module)
    command = f"TESTS='{only}' unshare --net --mount bash $OUT/{RUNNER.name} {path}"
    result = host.run(command, SCRIPT_SECONDS)
    print(f"--- {script} on {module}'s module gave {result.status}\n{result.out}{result.err}")
    assert loaded_module(host) == module

    frames = re.search(r"^fast frames: (\d+)$", result.out, re.MULTILINE)
    assert frames, f"{RUNNER.name} did not get as far as {script}: {result.err}"
    return Run(result.status, parse_cases(result.out), int(frames[1]))
