"""Features that are switched off, or that this host gives nothing to work with."""

from collections.abc import Iterator

from .. import built_off
from ..advice import Fix, listed, set_bridges
from ..hypervisor import DOMAIN_SETTINGS
from ..settings import FEATURES
from ..status import PVH_LIMITS
from ..sysfs import BYPASS
from ..text import shell
from . import settings_file
from .finding import NOTE, PROBLEM, Facts, Finding


def switches(facts: Facts) -> Iterator[Finding]:
    # Under any other Xen, off is the default, and the way back to stock.
    if not facts.on_xenio:
        return
    status, host = facts.status, facts.host
    refused = set() if any(pool["active"] for pool in status.pools) else set(DOMAIN_SETTINGS)
    refused |= set() if status.map and not host.kernel.is_pvh() else {"steer"}
    refused |= {key for key in FEATURES if built_off.refusal(status.built_off, key, "on")}
    off = [key for key in FEATURES if status.settings.get(key) == "off" and key not in refused]
    bridges = facts.bridges_in("off")
    chosen_keys, chosen_bridges = settings_file.switched_off(facts)
    chosen = [key for key in off if key in chosen_keys]
    chosen += [f"the fast path on {name}" for name in bridges if name in chosen_bridges]
    if chosen:
        text = f"Switched off by choice, in {facts.host.settings_file}: {listed(chosen)}."
        yield Finding("switched-off", NOTE, text)
    off = [key for key in off if key not in chosen_keys]
    if keys := [key for key in off if key != "bridge"]:
        fix = Fix(shell("xenio", "set", *(f"{key}=on" for key in keys)))
        yield Finding("switched-off", PROBLEM, f"Switched off: {listed(keys)}.", (fix,))
    if bridges := [name for name in bridges if name not in chosen_bridges]:
        text = f"The fast path is switched off on {listed(bridges)}."
        yield Finding("switched-off", PROBLEM, text, (Fix(set_bridges(bridges, "auto")),))
    if "bridge" in off:
        fix = Fix(f"echo auto > {shell(host.bridges.default_file)}")
        yield Finding("switched-off", PROBLEM, "New bridges start with the fast path off.", (fix,))
    for row in status.domains:
        if row["cosched"] == "off":
            text = f"{facts.name_of(row['domid'])} has cosched off, so it is never paired."
            fix = Fix(shell("xenio", "set", "cosched=default", "--domain", row["domid"]))
            yield Finding("domain-off", NOTE, text, (fix,))


def paths_built_off(facts: Facts) -> Iterator[Finding]:
    for path, cause in built_off.causes(facts.status.built_off).items():
        instead = "no bridge can be in bypass, and the firewall applies on all"
        if path not in built_off.PATHS["bridge", BYPASS]:
            instead = "upstream's slower code does its work"
        yield Finding(
            "built-off",
            PROBLEM,
            f"{path} is built off, since {cause}. The path might lack a check that upstream has "
            f"added, so {instead}. Install a xenio that knows this source, and reboot.",
        )


def scheduler(facts: Facts) -> Iterator[Finding]:
    status = facts.status
    for pool in status.pools:
        if not pool["active"]:
            text = f"In cpupool {pool['pool']}, cosched and steal do nothing: {pool['reason']}."
            yield Finding("policy-off", NOTE, text)
    if facts.on_xenio and facts.host.kernel.is_pvh():
        yield Finding("pvh-dom0", NOTE, f"{PVH_LIMITS}. The other features apply.")
    if status.map.get("left_out"):
        yield Finding(
            "map-full",
            PROBLEM,
            f"The core map has left out {status.map['left_out']} domain(s), which are not steered. "
            f"Boot Xen with map-rows= above {status.map['rows']}.",
        )
    if sum(map(bool, status.llcs)) == 1:
        doubt = " If the CPUs do have several, name them with xenio-llc= on Xen's command line."
        yield Finding(
            "single-llc",
            NOTE,
            "All CPUs share one LLC, so co-scheduling and steering have nothing to gain. The "
            "other features still apply." + doubt * (status.llc_source != "cpuid"),
        )


def bridges(facts: Facts) -> Iterator[Finding]:
    for name, bridge in facts.status.bridges.items():
        if bridge["mode"] == BYPASS:
            caution = "The firewall then applies there again, and may cut guests off."
            yield Finding(
                "bypass",
                NOTE,
                f"{name} is in bypass, so no firewall sees the frames that it forwards.",
                (Fix(set_bridges([name], "auto"), caution),),
            )
    for name, mode in facts.bridges.items():
        if mode not in (None, "off") and facts.host.devices.is_promiscuous(name):
            yield Finding(
                "promiscuous",
                NOTE,
                f"{name} is promiscuous, so all its frames take the slow path. A capture does "
                "that while it runs, unless it is started as tcpdump -p.",
            )
