"""Our dom0 modules, built out of tree against one kernel."""

import re
from pathlib import Path

from .config import DIST, ROOT
from .linux import Kernel
from .series import Tree, apply_series, read_tree, tree_digest, write_tree
from .steps import JOBS, BuildError, Command, Step, digest, write_if_changed

QUEUE = ROOT / "dom0-kernel/patches"
BRIDGE = "net/bridge"


def upstream(kernel: Kernel) -> Tree:
    return read_tree(kernel.source)


def _ours() -> Tree:
    return read_tree(ROOT / "dom0-kernel/bridge", f"{BRIDGE}/")


def _kbuild(kernel: Kernel) -> Command:
    work = kernel.home / "work"
    # The bridge's trace header reaches br_private.h by ../../../ from an include directory.
    flags = f"KCFLAGS=-I{work}/{BRIDGE}/netfilter"
    # BTF needs Debian's unstripped vmlinux, and nothing else in a module depends on it.
    return ["make", JOBS, "-C", kernel.headers, f"M={work / BRIDGE}", flags,
            "CONFIG_DEBUG_INFO_BTF_MODULES="]  # fmt: skip


def changed_exports(ours: str, debians: str) -> list[str]:
    """What Debian's bridge exports and ours lacks, or exports with another checksum.

    The arguments are the texts of two Module.symvers files.
    """
    sums = {row[1]: row[0] for row in map(str.split, ours.splitlines())}
    rows = map(str.split, debians.splitlines())
    return [row[1] for row in rows if row[2] == f"{BRIDGE}/bridge" and sums.get(row[1]) != row[0]]


def build(kernel: Kernel) -> list[Path]:
    tree = apply_series(upstream(kernel), QUEUE, f"Linux {kernel.version}") | _ours()
    work = kernel.home / "work"
    module = kernel.home / "bridge.ko"
    inputs = digest(tree_digest(tree), repr(kernel), Path(__file__))
    step = Step(
        f"Building modules for {kernel.release}",
        f"modules-{kernel.series}",
        inputs,
        [module],
        incremental=work,
    )
    if step.needed:
        with step:
            write_tree(tree, work)
            step.run([*_kbuild(kernel), module.name])
            changed = changed_exports(
                (work / BRIDGE / "Module.symvers").read_text(),
                (kernel.headers / "Module.symvers").read_text(),
            )
            if changed:
                raise BuildError(
                    f"our bridge drops or changes {', '.join(changed)}, "
                    "so Debian's br_netfilter would not load beside it"
                )
            step.run(["strip", "--strip-debug", "-o", module, work / BRIDGE / module.name])
    return [module]


def install(kernel: Kernel, modules: list[Path], root: Path = DIST) -> None:
    for module in modules:
        target = root / "lib/modules" / kernel.release / "updates" / module.name
        write_if_changed(target, module.read_bytes())


def sparse(kernel: Kernel) -> None:
    """Fail on anything that sparse says about our own files."""
    build(kernel)
    ours = [Path(name) for name in _ours()]
    objects = [path.with_suffix(".o").name for path in ours if path.suffix == ".c"]
    with Step(f"Running sparse for {kernel.release}", f"sparse-{kernel.series}") as step:
        step.run([*_kbuild(kernel), "C=2", *objects])
        output = step.log.read_text()
        names = "|".join(re.escape(path.name) for path in ours)
        findings = re.findall(
            rf"^.*(?:{names}):\d+:\d+: (?:warning|error):.*$", output, re.MULTILINE
        )
        if findings or output.count("  CHECK ") < len(objects):
            raise BuildError("\n".join(findings) or f"sparse did not run; see {step.log}")
