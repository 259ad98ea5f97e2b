"""The Debian packages."""

import gzip
import re
import shutil
from email.utils import parsedate_to_datetime
from pathlib import Path

from xenio_docs import man

from . import apt, bpf, modules, toolchain, xen
from .config import BUILD, ROOT, option
from .series import Tree, read_tree, tree_digest, write_tree
from .steps import BuildError, Step, digest, fresh_directory, query, say

HOME = BUILD / "deb"
WORK = BUILD / "deb-work"
MAN = "payload/man"
PACKAGES = ("xenio-hypervisor", "xenio-dkms", "xenio-tools")
FILES = ("README.md", "CHANGELOG.md", "tools/pyproject.toml")
DIRECTORIES = (
    "debian docs dom0-kernel/dkms dom0-kernel/patches fingerprints "
    "tools/system tools/xenio_fingerprint tools/xenio tools/xenoprof"
).split()


def refuse_old_xen(version: str, listed: list[str], allowed: bool) -> None:
    if not listed:
        raise BuildError("apt lists no source of xen, so nothing shows whether this one is current")
    newest = apt.in_order(listed)[-1]
    if not apt.is_older(version, newest):
        return
    problem = f"Xen {version} is older than Debian's {newest}, and may lack security fixes"
    if not allowed:
        raise BuildError(
            f"{problem}. Leave out XEN_VERSION= and XEN_SRC= to build that one.\n"
            "For the lab alone, ALLOW_OLD_XEN=1 builds the old one"
        )
    say(f"{problem}; keep these packages off real hosts")


def check_xen() -> None:
    """Against today's lists: those of the first build may be months old."""
    allowed = option("ALLOW_OLD_XEN")
    if allowed not in ("0", "1"):
        raise BuildError(f"ALLOW_OLD_XEN must be 0 or 1, not {allowed!r}")
    apt.update(force=allowed == "0")
    refuse_old_xen(xen.version(), apt.source_versions("xen"), allowed == "1")


def package_version(release: str, committed: str, xen_version: str) -> str:
    """It rises with xenio's release, then with its last commit, then with Xen's version."""
    # The count of commits before the hash already gives the order.
    short = re.sub(r"-g[0-9a-f]{7,}", "", xen_version.rpartition(":")[2])
    # A native package's version has no hyphen, and only a tilde sorts before a plus.
    upstream, _, revision = short.partition("-")
    return f"{release}+{committed}+{upstream}~{revision or 0}"


def _committed() -> str:
    command = ["env", "TZ=UTC", "git", "-C", str(ROOT), "log", "-1", "--format=%cd"]
    return query([*command, "--date=format-local:%Y%m%d%H%M"]).strip() or "0"


def man_sources(changelog: str) -> Tree:
    """In Markdown. They bear the date of the release, so that a rebuild gives the same pages."""
    date = parsedate_to_datetime(re.findall(r"^ -- .*>  (.*)", changelog, re.MULTILINE)[0]).date()
    return {f"{MAN}/{name}.md": text.encode() for name, text in man.pages(str(date)).items()}


def _source_tree(hypervisor: xen.Hypervisor) -> Tree:
    tree = {name: (ROOT / name).read_bytes() for name in FILES}
    for name in DIRECTORIES:
        tree |= read_tree(ROOT / name, f"{name}/", lambda path: "__pycache__" in path)
    for module in modules.MODULES:
        tree |= {f"payload/additions/{name}": data for name, data in module.ours().items()}

    changelog = tree["debian/changelog"].decode()
    tree |= man_sources(changelog)
    before, release, after = re.split(r"[()]", changelog, maxsplit=2)
    version = package_version(release, _committed(), xen.version())
    return tree | {
        "debian/changelog": f"{before}({version}){after}".encode(),
        "payload/version": f"{release}\n".encode(),
        "payload/xen-version": f"{xen.version()}\n".encode(),
        **{f"payload/{program.name}": program.read_bytes() for program in bpf.build()},
        "payload/xen-xenio.gz": hypervisor.image.with_suffix(".gz").read_bytes(),
        "payload/xen-syms-xenio.gz": gzip.compress(hypervisor.symbols.read_bytes(), 1, mtime=0),
    }


def _files() -> list[Path]:
    return [path for name in PACKAGES for path in HOME.glob(f"{name}_*.deb")]


def build() -> list[Path]:
    """The packages, whatever the age of their Xen."""
    toolchain.prepare()
    tree = _source_tree(xen.build())
    step = Step("Building the packages", "deb", digest(tree_digest(tree), toolchain.identity()))
    if step.needed or len(_files()) != len(PACKAGES):
        with step:
            write_tree(tree, fresh_directory(WORK) / "xenio")
            for page in sorted((WORK / "xenio" / MAN).iterdir()):
                command = toolchain.command("go-md2man", "-in", page, "-out", page.with_suffix(""))
                step.run(command, WORK)
            command = toolchain.command("dpkg-buildpackage", "--build=binary", "--no-sign")
            step.run(command, WORK / "xenio")
            fresh_directory(HOME)
            for package in WORK.glob("*.deb"):
                shutil.move(package, HOME)
            shutil.rmtree(WORK)
    return _files()
