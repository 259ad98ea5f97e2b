"""Whether xenio's hypervisor and modules are running, and whether its Xen is current."""

import re
from collections.abc import Iterator
from contextlib import suppress

from .. import XenioError, programs
from ..advice import Fix
from .finding import PROBLEM, Facts, Finding

# Each module, with a parameter that only xenio's has, and its key in `xenio set`.
MODULES = {"bridge": ("xenio_mode", "bridge"), "xen-netback": ("xenio", "netback")}
ONE_BOOT = "The command is for one boot; /etc/default/grub.d/xenio.cfg makes xenio the default."
NO_PACKAGE = "Install xenio-hypervisor, or boot xen-xenio.gz."
# Otherwise apt would write its caches.
APT_CACHE = ("apt-cache", "-o", "Dir::Cache::pkgcache=", "-o", "Dir::Cache::srcpkgcache=")


def _is_installed(package: str) -> bool:
    with suppress(XenioError):
        return programs.output("dpkg-query", "-Wf", "${db:Status-Status}", package) == "installed"
    return False


def hypervisor(facts: Facts) -> Iterator[Finding]:
    if facts.on_xenio:
        return
    xen = facts.host.hypervisor()
    if xen.is_xenio():
        raise XenioError(facts.status.missing[0])
    packaged = _is_installed("xenio-hypervisor")
    yield Finding(
        "stock-xen",
        PROBLEM,
        f"This host booted stock Xen {facts.status.xen}, so nothing is co-scheduled or steered, "
        "and xenio's modules start switched off. " + (ONE_BOOT if packaged else NO_PACKAGE),
        (Fix("grub-reboot xenio && reboot"),) if packaged else (),
    )


def _ours_is_installed(module: str, parameter: str) -> bool:
    with suppress(XenioError):
        lines = programs.output("modinfo", "-F", "parm", module).splitlines()
        return any(line.startswith(f"{parameter}:") for line in lines)
    return False


def modules(facts: Facts) -> Iterator[Finding]:
    for module, (parameter, key) in MODULES.items():
        if key in facts.status.settings:
            continue
        loaded = facts.host.kernel.has_loaded(module.replace("-", "_"))
        fixes: tuple[Fix, ...] = ()
        if _ours_is_installed(module, parameter):
            if not loaded:
                continue
            advice = "xenio's is installed, so reboot; refresh the initramfs first if it has a copy"
        elif _is_installed("xenio-dkms"):
            advice = "The command installs xenio's, or says what stops it"
            advice += "; then reboot" * loaded
            fixes = (Fix("dpkg-reconfigure xenio-dkms"),)
        else:
            advice = f"Install xenio's {module}.ko for this kernel" + ", and reboot" * loaded
        state = "is loaded" if loaded else "is the one that will load"
        text = f"Debian's {module} module {state}, and it has no fast path. {advice}."
        yield Finding("stock-modules", PROBLEM, text, fixes)


def _release(version: str) -> list[int]:
    """4.20.5, of 4.20.5-xenio, of 4.20.6-pre-xenio, or of 1:4.20.5+48-g22126b6311-1."""
    numbers = [int(part) for part in re.findall(r"\d+", version.rpartition(":")[2])[:3]]
    numbers[-1] -= "-pre" in version
    return numbers


def _debians(series: str) -> str:
    """The newest that is installed or that apt lists. Every Xen host has this package."""
    package = f"xen-utils-{series}"
    table = programs.output(*APT_CACHE, "policy", package).partition("Version table:")[2]
    if not (words := table.replace("***", "").split()):
        raise XenioError(f"apt does not know {package}")
    return re.sub(r"\+b\d+$", "", words[0])  # a rebuild of the same source


def _our_source() -> str | None:
    """Only Xen's banner has Debian's version, and later messages may have pushed it out."""
    with suppress(XenioError):
        if found := re.search(r"Xen version \S+ \(\S+ (\d\S*)\)", programs.output("xl", "dmesg")):
            return found[1]
    return None


def age(facts: Facts) -> Iterator[Finding]:
    if not (facts.on_xenio and (running := facts.status.xen)):
        return
    debians = _debians("{}.{}".format(*_release(running)))
    if source := _our_source():
        older = programs.succeeds("dpkg", "--compare-versions", source, "lt", debians)
    elif _release(running) == _release(debians):
        raise XenioError(
            f"both this Xen and Debian's {debians} are of one release, and `xl dmesg` no longer "
            "has the banner that tells its updates apart"
        )
    else:
        older = _release(running) < _release(debians)
    if older:
        yield Finding(
            "old-xen",
            PROBLEM,
            f"xenio is built on Xen {source or running}, and Debian has {debians}, so this host "
            "may lack security fixes. Build xenio again with `make deb`, "
            "and boot that. Until then, Debian's own Xen is the safer one to boot.",
        )
