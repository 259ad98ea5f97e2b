"""Downloads from Debian through a private apt directory. The machine's own is only read."""

import re
from collections.abc import Sequence
from pathlib import Path

from .config import BUILD
from .steps import BuildError, Step, digest, query, write_if_changed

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
DOWNLOAD_ADVICE = (
    "Check the network. If Debian has replaced the package, `make refresh` finds the new one. "
)


def mirrors() -> list[str]:
    """The machine's Debian 12 mirrors, each as the tail of a sources.list line."""
    targets = ["apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE)", "Component: main"]
    # Without package lists the origin is unknown, and the suite's name must do.
    listing = query([*targets, "Origin: Debian"]) or query([*targets, "--no-release-info"])
    suites = r" (bookworm|(old)*stable)(-updates|-security)?$"
    found = sorted({line for line in listing.splitlines() if re.search(suites, line)})
    if not found:
        raise BuildError("apt's sources name no Debian 12 mirror with the component main")
    return [f"[arch=amd64 signed-by={KEYRING}] {line} main" for line in found]


def update(force: bool = False) -> None:
    sources = "".join(f"{kind} {line}\n" for line in mirrors() for kind in ("deb", "deb-src"))
    step = Step("Reading Debian's package lists", "apt", digest(sources), [HOME / "lists"])
    if force or step.needed:
        with step:
            write_if_changed(HOME / "sources.list", sources.encode())
            for directory in ("lists/partial", "cache/archives/partial"):
                (HOME / directory).mkdir(parents=True, exist_ok=True)
            # The machine's hooks would touch its own state, and some need root.
            hooks = "".join(
                f"#clear APT::Update::{hook};\n"
                for hook in ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success")
            )
            write_if_changed(HOME / "apt.conf", hooks.encode())
            step.run(
                ["apt-get", "-c", HOME / "apt.conf", *OPTIONS, "update", "--error-on=any"],
                advice="Check the network and apt's sources. ",
            )


def field(package: str, name: str) -> str:
    """A control field of the newest version of a package, or of PACKAGE=VERSION."""
    record = query(["apt-cache", *OPTIONS, "show", "--no-all-versions", package])
    found = re.search(rf"^{name}: (.*)$", record, re.MULTILINE)
    if not found:
        raise BuildError(f"this machine's Debian mirrors do not list {package}")
    return found[1]


def source_versions(package: str) -> list[str]:
    records = query(["apt-cache", *OPTIONS, "showsrc", "--only-source", package])
    return re.findall(r"^Version: (.*)$", records, re.MULTILINE)


def download(step: Step, packages: Sequence[str], into: Path) -> None:
    step.run(["apt-get", *OPTIONS, "download", *packages], into, advice=DOWNLOAD_ADVICE)


def download_source(step: Step, package: str, version: str, into: Path) -> None:
    listed = source_versions(package)
    if version not in listed:
        raise BuildError(
            f"Debian does not list source version {version} of {package}; "
            f"it lists {', '.join(listed) or 'none'}"
        )
    command = ["apt-get", *OPTIONS, "source", "--download-only", "--only-source"]
    step.run([*command, f"{package}={version}"], into, advice=DOWNLOAD_ADVICE)
