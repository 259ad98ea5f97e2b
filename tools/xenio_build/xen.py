"""The hypervisor: stock and xenio, each with or without debug checks."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from . import apt, fingerprints, toolchain
from .config import BUILD, DIST, ROOT, option
from .series import Tree, apply_series, read_tree, tree_digest, write_tree
from .steps import JOBS, BuildError, Step, digest, query, write_if_changed

QUEUE = ROOT / "xen/patches"
MAX_CPUS = 1024  # Debian's 256 would leave some of a large host's unused
VERDICT = "xen/include/xen/xenio/verdict.h"
# What a build leaves in a tree that the user brings.
PRODUCTS = re.compile(
    r"\.(o|d|d2|cmd)$|^(\.config.*|xen|xen\.(gz|efi).*|xen-syms.*)$|^include/(generated|config)/"
)


@dataclass(frozen=True)
class Hypervisor:
    directory: Path

    @property
    def image(self) -> Path:
        return self.directory / "xen/xen"

    @property
    def symbols(self) -> Path:
        return self.directory / "xen/xen-syms"


def _debian_source(version: str) -> Path:
    source = BUILD / "xen" / re.sub(r"[^\w.+~-]", "_", version) / "source"
    step = Step(f"Fetching Xen {version}", f"xen-{source.parent.name}", outputs=[source])
    if step.needed:
        with step:
            apt.unpack_source(step, "xen", version, source)
    return source


def _users_source() -> Path:
    source = Path(option("XEN_SRC")).expanduser().resolve()
    if not (source / "xen/common/sched/core.c").is_file():
        raise BuildError(f"XEN_SRC={source} is not a Xen tree: no xen/common/sched/core.c")
    return source


def last_release(makefile: str) -> str:
    """The newest release that a tree is sure to hold, from its xen/Makefile."""
    pattern = r"XEN_VERSION += (\d+)\n.*XEN_SUBVERSION += (\d+)\n.*XEN_EXTRAVERSION \?= (.*)"
    if not (found := re.search(pattern, makefile)):
        raise BuildError("the Xen tree's xen/Makefile does not give its version")
    stable = re.match(r"\.(\d+)(-pre)?", found[3])
    return f"{found[1]}.{found[2]}.{int(stable[1]) - bool(stable[2]) if stable else 0}"


def version() -> str:
    """The chosen source's, in a form that compares with Debian's."""
    if not option("XEN_SRC"):
        return option("XEN_VERSION") or apt.newest_source("xen")
    source = _users_source()
    debians = query(["dpkg-parsechangelog", "-l", source / "debian/changelog", "-S", "Version"])
    return debians.strip() or last_release((source / "xen/Makefile").read_text())


def source_tree() -> tuple[Path, str]:
    """The chosen Xen source, and a name for it."""
    if option("XEN_SRC"):
        source = _users_source()
        return source, f"tree-{digest(str(source))[:8]}"
    source = _debian_source(version())
    return source, source.parent.name


def upstream() -> tuple[Tree, str]:
    """What a hypervisor build needs of the chosen Xen source, and a name for that source."""
    source, name = source_tree()
    tree = read_tree(source / "xen", "xen/", lambda path: bool(PRODUCTS.search(path)))
    tree |= read_tree(source / "config", "config/")
    for extra in ("Config.mk", "debian/xen-kconfig"):
        if (source / extra).exists():
            tree[extra] = (source / extra).read_bytes()
    return tree, name


def overlay() -> Tree:
    """Our own files, at their places in Xen's tree."""
    return read_tree(ROOT / "xen", "xen/", lambda path: path.startswith("patches/"))


def _configure(step: Step, directory: Path, kconfig: bytes, env: Mapping[str, str]) -> None:
    """Only when the choices change, since configuring makes every object stale."""
    chosen, config = directory / ".config.chosen", directory / ".config"
    if not (config.exists() and chosen.exists() and chosen.read_bytes() == kconfig):
        chosen.unlink(missing_ok=True)
        config.write_bytes(kconfig)
        step.run(toolchain.command("make", JOBS, "olddefconfig"), directory, env)
        write_if_changed(chosen, kconfig)


def build(stock: bool = False, debug: bool = False, hooks: bool = True) -> Hypervisor:
    """Without `hooks`, the patched tree is built with CONFIG_XENIO off."""
    tree, source = upstream()
    env = {"DEB_VERSION": version(), "DEB_MAINTAINER": "", "GIT": "/bin/false"}
    choices = [f"CONFIG_DEBUG={'y' if debug else 'n'}"]
    if not stock:
        what = f"Xen {option('XEN_SRC') or source}"
        tree = apply_series(tree, QUEUE, what) | overlay()
        tree[VERDICT] = fingerprints.header(fingerprints.XEN, source_tree()[0], what)
        if hooks:
            # dom0's modules look for this in the version to choose their defaults.
            env["XEN_VENDORVERSION"] = "-xenio"
            choices += ["CONFIG_XENIO=y", f"CONFIG_NR_CPUS={MAX_CPUS}"]
        else:
            choices += ["CONFIG_XENIO=n"]
    kconfig = tree.get("debian/xen-kconfig", b"").replace(b"CONFIG_DEBUG=n", b"")
    kconfig += "".join(f"{choice}\n" for choice in choices).encode()

    variant = ("stock" if stock else "xenio" if hooks else "fixed") + ("-debug" if debug else "")
    xen = Hypervisor(BUILD / "xen" / source / variant)
    step = Step(
        f"Building the {variant} hypervisor from Xen {version()}",
        f"xen-{source}-{variant}",
        digest(tree_digest(tree), kconfig, repr(env), toolchain.identity()),
        [xen.image, xen.image.with_suffix(".gz"), xen.symbols],
        incremental=xen.directory,
    )
    if step.needed:
        toolchain.prepare()
        with step:
            write_tree(tree, xen.directory)
            _configure(step, xen.directory / "xen", kconfig, env)
            step.run(toolchain.command("make", JOBS, "build"), xen.directory / "xen", env)
    return xen


def install(xen: Hypervisor) -> None:
    write_if_changed(DIST / "boot/xen-xenio.gz", xen.image.with_suffix(".gz").read_bytes())
    write_if_changed(DIST / "boot/xen-syms-xenio", xen.symbols.read_bytes())
