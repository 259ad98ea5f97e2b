"""Downloads from Debian 13 through a private apt directory. The machine's own is only read."""

import re
import subprocess
from collections.abc import Iterable, Sequence
from functools import cache, cmp_to_key
from pathlib import Path

from .config import BUILD
from .steps import BuildError, Step, digest, fresh_directory, query, write_if_changed

SUITE = "trixie"
HOME = BUILD / "apt"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
OPTIONS = [
    f"-oDir::Etc::sourcelist={HOME}/sources.list",
    "-oDir::Etc::sourceparts=-",
    "-oDir::Etc::preferences=-",
    "-oDir::Etc::preferencesparts=-",
    f"-oDir::State::lists={HOME}/lists",
    "-oDir::State::status=/dev/null",
    f"-oDir::Cache={HOME}/cache",
    "-oDir::Cache::pkgcache=pkgcache.bin",
    "-oDir::Cache::srcpkgcache=srcpkgcache.bin",
    "-oAPT::Default-Release=",
    "-oAPT::Sandbox::User=root",
    "-oAcquire::Languages=none",
    "-oAcquire::Retries=3",
]
# The machine's hooks would touch its own state, and some need root.
NO_HOOKS = "".join(
    f"#clear APT::Update::{hook};\n"
    for hook in ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success")
)
DOWNLOAD_ADVICE = (
    "Check the network. If Debian has replaced the package, `make refresh` finds the new one. "
)


def mirrors() -> list[str]:
    """Debian 13 on the mirrors that the machine uses, each as the tail of a sources.list line."""
    targets = ["apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE)", "Component: main"]
    # Without package lists the origin is unknown, and the suite's name must do.
    listing = query([*targets, "Origin: Debian"]) or query([*targets, "--no-release-info"])
    suites = r"^(\S+) (?:bookworm|trixie|(?:old)*stable)(-security)?$"
    found = sorted(set(re.findall(suites, listing, re.MULTILINE)))
    for wanted, name in (("", "Debian mirror"), ("-security", "mirror of Debian's security suite")):
        if wanted not in (kind for _, kind in found):
            raise BuildError(
                f"apt's sources name no {name} with the component main; "
                "add one, and run apt-get update"
            )
    return [f"[arch=amd64 signed-by={KEYRING}] {uri} {SUITE}{kind} main" for uri, kind in found]


def update(force: bool = False) -> None:
    """Read the lists if that was never done. A failure leaves the earlier ones in use."""
    sources = "".join(f"{kind} {line}\n" for line in mirrors() for kind in ("deb", "deb-src"))
    step = Step("Reading Debian's package lists", "apt", digest(sources), [HOME / "lists"])
    command = ["apt-get", "-c", str(HOME / "apt.conf"), *OPTIONS, "update", "--error-on=any"]
    advice = "Check the network and apt's sources. "
    if step.needed:
        with step:
            write_if_changed(HOME / "sources.list", sources.encode())
            write_if_changed(HOME / "apt.conf", NO_HOOKS.encode())
            for directory in ("lists/partial", "cache/archives/partial"):
                (HOME / directory).mkdir(parents=True, exist_ok=True)
            step.run(command, advice=advice)
    elif force:
        with Step(step.title, "apt-again") as again:
            again.run(command, advice=advice)
    else:
        return
    _records.cache_clear()


@cache
def _records(*question: str) -> str:
    update()
    return query(["apt-cache", *OPTIONS, *question])


def field(package: str, name: str) -> str:
    """A control field of the newest version of a package, or of PACKAGE=VERSION."""
    found = re.search(rf"^{name}: (.*)$", _records("show", "--no-all-versions", package), re.M)
    if not found:
        raise BuildError(f"this machine's Debian mirrors do not list {package}")
    return found[1]


def is_older(version: str, other: str) -> bool:
    command = ["dpkg", "--compare-versions", version, "lt", other]
    return subprocess.run(command, check=False).returncode == 0


def _compare(version: str, other: str) -> int:
    return -1 if is_older(version, other) else 1


def in_order(versions: Iterable[str]) -> list[str]:
    """Oldest first, and each once."""
    return sorted(set(versions), key=cmp_to_key(_compare))


def source_versions(package: str) -> list[str]:
    """Oldest first."""
    records = _records("showsrc", "--only-source", package)
    return in_order(re.findall(r"^Version: (.*)$", records, re.MULTILINE))


def newest_source(package: str) -> str:
    if not (listed := source_versions(package)):
        raise BuildError(f"this machine's Debian mirrors list no source of {package}")
    return listed[-1]


def download(step: Step, packages: Sequence[str], into: Path) -> None:
    step.run(["apt-get", *OPTIONS, "download", *packages], into, advice=DOWNLOAD_ADVICE)


def unpack_source(step: Step, package: str, version: str, tree: Path) -> None:
    """With Debian's patches. apt checks each file against the signed lists."""
    listed = source_versions(package)
    if version not in listed:
        raise BuildError(
            f"Debian 13 does not list source version {version} of {package}; "
            f"it lists {', '.join(listed) or 'none'}"
        )
    home = fresh_directory(tree.parent)
    command = ["apt-get", *OPTIONS, "source", "--download-only", "--only-source"]
    step.run([*command, f"{package}={version}"], home, advice=DOWNLOAD_ADVICE)
    step.run(["dpkg-source", "--no-check", "-x", next(home.glob("*.dsc")), tree])
    for file in home.glob(f"{package}_*"):
        file.unlink()
