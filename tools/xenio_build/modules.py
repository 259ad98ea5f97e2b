"""Our dom0 modules, built out of tree against one kernel."""

import re
from dataclasses import dataclass
from pathlib import Path

from . import fingerprints, toolchain
from .config import DIST, ROOT
from .linux import Kernel
from .series import Tree, apply_series, read_tree, tree_digest, write_tree
from .steps import JOBS, BuildError, Command, Step, digest, write_if_changed

QUEUE = ROOT / "dom0-kernel/patches"


@dataclass(frozen=True)
class Module:
    name: str
    directory: str
    """In Linux's tree."""
    additions: str
    """In dom0-kernel. Its list in fingerprints/ has the same name."""
    xen_headers: tuple[str, ...] = ()
    """Those of our public ones that it includes."""

    def ours(self) -> Tree:
        home, prefix = ROOT / "dom0-kernel", f"{self.directory}/"
        tree = read_tree(home / "common", prefix) | read_tree(home / self.additions, prefix)
        public = ROOT / "xen/include/public"
        return tree | {prefix + name: (public / name).read_bytes() for name in self.xen_headers}


BRIDGE = Module("bridge", "net/bridge", "bridge")
NETBACK = Module("xen-netback", "drivers/net/xen-netback", "netback", ("xenio-map.h",))
MODULES = (BRIDGE, NETBACK)


def upstream(kernel: Kernel) -> Tree:
    tree: Tree = {}
    for module in MODULES:
        tree |= read_tree(kernel.source / module.directory, f"{module.directory}/")
    return tree


def _kbuild(kernel: Kernel, module: Module) -> Command:
    work = kernel.home / "work"
    # The bridge's trace header reaches br_private.h by ../../../ from an include directory.
    flags = f"KCFLAGS=-I{work}/{BRIDGE.directory}/netfilter"
    # BTF needs Debian's unstripped vmlinux, and nothing else in a module depends on it.
    make = toolchain.command("make", JOBS, "-C", kernel.headers, f"M={work / module.directory}")
    return [*make, flags, "CONFIG_DEBUG_INFO_BTF_MODULES="]


def changed_exports(ours: str, debians: str) -> list[str]:
    """What Debian's bridge exports and ours lacks, or exports with another checksum.

    The arguments are the texts of two Module.symvers files.
    """
    sums = {row[1]: row[0] for row in map(str.split, ours.splitlines())}
    rows = map(str.split, debians.splitlines())
    bridge = f"{BRIDGE.directory}/{BRIDGE.name}"
    return [row[1] for row in rows if row[2] == bridge and sums.get(row[1]) != row[0]]


def build(kernel: Kernel) -> list[Path]:
    tree = apply_series(upstream(kernel), QUEUE, f"Linux {kernel.version}")
    for module in MODULES:
        tree |= module.ours()
        verdict = fingerprints.header(module.additions, kernel.source, f"Linux {kernel.version}")
        tree[f"{module.directory}/xenio_verdict.h"] = verdict
    work = kernel.home / "work"
    files = {module: kernel.home / f"{module.name}.ko" for module in MODULES}
    toolchain.prepare()
    recipe = (kernel.headers / ".config", Path(__file__), toolchain.identity())
    inputs = digest(tree_digest(tree), repr(kernel), *recipe)
    step = Step(
        f"Building modules for {kernel.release}",
        f"modules-{kernel.name}",
        inputs,
        list(files.values()),
        incremental=work,
    )
    if step.needed:
        with step:
            write_tree(tree, work)
            for module, file in files.items():
                step.run([*_kbuild(kernel, module), file.name])
            changed = changed_exports(
                (work / BRIDGE.directory / "Module.symvers").read_text(),
                (kernel.headers / "Module.symvers").read_text(),
            )
            if changed:
                raise BuildError(
                    f"our bridge drops or changes {', '.join(changed)}, "
                    "so Debian's br_netfilter would not load beside it"
                )
            for module, file in files.items():
                built = work / module.directory / file.name
                step.run(toolchain.command("strip", "--strip-debug", "-o", file, built))
    return list(files.values())


def install(kernel: Kernel, modules: list[Path], root: Path = DIST) -> None:
    for module in modules:
        target = root / "lib/modules" / kernel.release / "updates" / module.name
        write_if_changed(target, module.read_bytes())


def sparse(kernel: Kernel) -> None:
    """Fail on anything that sparse says about our own files."""
    build(kernel)
    with Step(f"Running sparse for {kernel.release}", f"sparse-{kernel.series}") as step:
        ours: list[Path] = []
        for module in MODULES:
            paths = [Path(name) for name in module.ours()]
            objects = [path.with_suffix(".o").name for path in paths if path.suffix == ".c"]
            step.run([*_kbuild(kernel, module), "C=2", *objects])
            ours += paths
        output = step.log.read_text()
        names = "|".join(re.escape(path.name) for path in ours)
        findings = re.findall(
            rf"^.*(?:{names}):\d+:\d+: (?:warning|error):.*$", output, re.MULTILINE
        )
        if findings or output.count("  CHECK ") < sum(path.suffix == ".c" for path in ours):
            raise BuildError("\n".join(findings) or f"sparse did not run; see {step.log}")
