"""Causes in scheduling: a cap, a wait for a CPU, another LLC, or a dom0 with no time to spare."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from ..advice import Fix, listed
from ..hypervisor import RANGES
from ..table import format_cpus
from ..text import shell
from .watch import NOTABLE_TIME, REACHED, Cause, Guest, Vcpu, Watch, risen

# Every wake-up counts as queueing for a moment, so a busy vCPU always has some.
NOTABLE_QUEUEING = 0.15
SATURATED = 0.95
MOST = 0.5
MOST_WEIGHT = 65535
RIVALS_NAMED = 3
FULL_FRAME = 1500


def _by_domain(guest: Guest) -> list[list[Vcpu]]:
    """The vCPUs on its packets' way: its own, and its backends'."""
    return [vcpus for vcpus in (guest.vcpus, guest.backends) if vcpus]


def cap(guest: Guest) -> Iterator[Cause]:
    watch = guest.watch
    for vcpus in _by_domain(guest):
        domid, held = vcpus[0].domid, max(vcpu.capped or 0 for vcpu in vcpus)
        if watch.on_xenio and held < NOTABLE_TIME:
            continue
        if not (limits := watch.scheduling(domid)) or not limits.cap:
            continue
        used = sum(vcpu.running for vcpu in watch.vcpus[domid])
        reachable = limits.cap < 100 * len(watch.vcpus[domid])
        if not (watch.on_xenio or (reachable and used >= REACHED * limits.cap / 100)):
            continue
        text = f"{watch.name_of(domid)} is capped at {limits.cap}% of a CPU, and used {used:.0%}."
        if watch.on_xenio:
            text += f" The cap held a vCPU back for {held:.0%} of the time."
        evidence = {"domid": domid, "cap": limits.cap, "used": used}
        lift = Fix(
            shell("xl", f"sched-{limits.scheduler}", "-d", domid, "-c", 0),
            "It may then use as much CPU time as its weight gives it.",
        )
        yield Cause(
            "cap", held or 1, text, evidence | {"held": held if watch.on_xenio else None}, (lift,)
        )


def _rivals(watch: Watch, vcpu: Vcpu) -> dict[int, float]:
    """By domain, how much of a CPU the other vCPUs took where it was. The largest is first."""
    rivals: dict[int, float] = defaultdict(float)
    for cpu, looks in Counter(vcpu.cpus).items():
        for key, share in watch.users[cpu].items():
            if key != vcpu[:2]:
                rivals[key[0]] += share * looks / len(vcpu.cpus)
    return dict(sorted(rivals.items(), key=lambda item: -item[1]))


def _make_room(watch: Watch, vcpu: Vcpu, allowed: set[int]) -> Iterator[Fix]:
    if sum(1 - watch.busy[cpu] for cpu in watch.pool_of(vcpu.domid) - allowed) >= 1:
        yield Fix(
            shell("xl", "vcpu-pin", vcpu.domid, "all", "all"),
            "This ends its pinning, so that it can use the CPUs that are idle.",
        )
    if (limits := watch.scheduling(vcpu.domid)) and limits.weight < MOST_WEIGHT:
        weight = min(4 * limits.weight, MOST_WEIGHT)
        yield Fix(
            shell("xl", f"sched-{limits.scheduler}", "-d", vcpu.domid, "-w", weight),
            "The domains that it waits for then get less.",
        )


def queueing(guest: Guest) -> Iterator[Cause]:
    watch = guest.watch
    for vcpus in _by_domain(guest):
        vcpu = max(vcpus, key=lambda each: each.queued or 0)
        if (queued := vcpu.queued or 0) < NOTABLE_QUEUEING:
            continue
        if not (affinity := watch.affinity(vcpu.domid, vcpu.number)):
            continue
        pool, rivals = watch.pool_of(vcpu.domid), _rivals(watch, vcpu)
        allowed = affinity.hard & pool
        strangers = sum(share for domid, share in rivals.items() if domid not in (0, guest.domid))
        # A guest and its backend take turns by design, which is a limit only on too few CPUs.
        crowded = sum(map(watch.busy.__getitem__, allowed)) >= REACHED * len(allowed)
        if not (crowded or strangers >= MOST * (1 - vcpu.running)):
            continue
        named = [item for item in rivals.items() if item[1] > 0.01][:RIVALS_NAMED]
        text = (
            f"vCPU {vcpu.number} of {watch.name_of(vcpu.domid)} waited for a CPU for {queued:.0%} "
            f"of the time, and ran for {vcpu.running:.0%}."
        )
        if named:
            shares = (f"{watch.name_of(domid)} ({share:.0%})" for domid, share in named)
            text += f" Its CPU's time went to {listed(shares)}."
        if allowed != pool:
            text += f" It is pinned to CPUs {format_cpus(sorted(allowed))}."
        evidence = {"domid": vcpu.domid, "vcpu": vcpu.number, "waiting": queued}
        rows = [{"domid": d, "name": watch.now.names.get(d), "share": share} for d, share in named]
        fixes = tuple(_make_room(watch, vcpu, allowed))
        yield Cause("queueing", queued, text, evidence | {"rivals": rows}, fixes)


def _why_off(watch: Watch, domids: tuple[int, int]) -> tuple[str, tuple[Fix, ...]]:
    status = watch.now.status
    if status.settings["cosched"] == "off":
        return "co-scheduling is switched off", (Fix("xenio set cosched=on"),)
    for row in status.domains:
        if row["domid"] in domids and row["cosched"] == "off":
            command = shell("xenio", "set", "cosched=default", "--domain", row["domid"])
            return f"{watch.name_of(int(row['domid'] or 0))} has cosched off", (Fix(command),)
    return "a cpupool's scheduler cannot co-schedule; `xenio status` says why", ()


def _why_apart(watch: Watch, vcpu: Vcpu, server: Vcpu) -> tuple[str, tuple[Fix, ...]]:
    match vcpu.new["refused"]:
        case "off":
            return _why_off(watch, (vcpu.domid, server.domid))
        case "affinity":
            cpus = watch.now.status.llcs[watch.llc_of[server.cpus[-1]]]
            pin = Fix(
                shell("xl", "vcpu-pin", vcpu.domid, "all", format_cpus(cpus), "all"),
                "This replaces its pinning, and may take it away from its memory's NUMA node.",
            )
            return "their pinning, cpupools or NUMA nodes leave them no LLC in common", (pin,)
        case "followers":
            limit = int(watch.now.status.settings["cosched-followers"] or 0)
            more = min(2 * limit, RANGES["cosched-followers"][1])
            fixes = (Fix(f"xenio set cosched-followers={more}"),) * (more > limit)
            return f"that LLC has {limit} guest vCPUs for each backend vCPU already", fixes
        case _:
            return "no LLC has room for both", ()


def apart(guest: Guest) -> Iterator[Cause]:
    watch, found = guest.watch, []
    for vcpu in guest.vcpus if guest.active_ports else ():
        server = watch.server_of(vcpu)
        # Until the reboot into a new xenio, `dwell` is the old one's pause between moves.
        if not server or {vcpu.old.get("refused"), vcpu.new.get("refused")} & {None, "dwell"}:
            continue
        llcs = [
            (watch.llc_of.get(ours), watch.llc_of.get(its))
            for ours, its in zip(vcpu.cpus, server.cpus, strict=False)
        ]
        pairs = Counter(pair for pair in llcs if pair[0] != pair[1] and None not in pair)
        if (share := pairs.total() / len(llcs)) > MOST and server.cpus[-1] in watch.llc_of:
            [((llc, other), _)] = pairs.most_common(1)
            why, fixes = _why_apart(watch, vcpu, server)
            text = (
                f"vCPU {vcpu.number} of {guest.name} was in LLC {llc}, and its backend, vCPU "
                f"{server.number} of {watch.name_of(server.domid)}, in LLC {other}. They were "
                f"apart for {share:.0%} of the time, since {why}."
            )
            evidence = {"vcpu": vcpu.number, "llc": llc, "backend_llc": other, "apart": share}
            found.append(
                Cause("apart", share, text, evidence | {"reason": vcpu.new["refused"]}, fixes)
            )
    yield from sorted(found, key=lambda cause: -cause.share)[:1]


def _demand(vcpu: Vcpu) -> float:
    return vcpu.running + (vcpu.queued or 0)


def _share_of_packets(guest: Guest) -> float:
    """GRO makes one packet on a vif of many on the wire, so there its bytes count too."""
    watch, packets = guest.watch, sum(port.packets for port in guest.ports)
    full_frames = sum(port.traffic.receive_bytes for port in guest.ports) / FULL_FRAME
    on_the_wire = (packets + full_frames) / max(watch.wire_frames, 1)
    return min(packets / max(watch.frames, 1), on_the_wire)


def dom0_busy(guest: Guest) -> Iterator[Cause]:
    """A guest that fills a vCPU by itself is as fast as this host goes, and nothing is wrong."""
    watch, backends = guest.watch, [each for each in guest.backends if not each.domid]
    if not backends:
        return
    # If it is not known which serves it, they must all be busy.
    known = any(map(watch.server_of, guest.vcpus))
    vcpu = (max if known else min)(backends, key=_demand)
    if _demand(vcpu) < SATURATED or vcpu.running < MOST:
        return
    # A vCPU that is kept waiting misses ticks, so they are compared only with each other.
    old, new = (each.dom0_ticks.get(vcpu.number, (0, 0)) for each in watch.readings)
    user, kernel = map(risen, old, new)
    programs = user / max(user + kernel, 1)
    own = _share_of_packets(guest)
    text = f"vCPU {vcpu.number} of dom0, which serves it, ran for {vcpu.running:.0%} of the time. "
    if programs > MOST:
        text += f"Programs in dom0 took {programs:.0%} of it; `top -1` there shows which."
    elif own < MOST:
        text += (
            f"Only {own:.0%} of the host's packets were this guest's, and `xenio top` shows the "
            "others. Spread the NIC's queues over more vCPUs, or boot with a larger dom0_max_vcpus."
        )
    else:
        return
    evidence = {"vcpu": vcpu.number, "running": vcpu.running, "programs": programs}
    yield Cause("dom0-busy", vcpu.running, text, {**evidence, "own_packets": min(own, 1)})
