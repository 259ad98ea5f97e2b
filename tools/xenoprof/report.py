"""One profile as text or JSON."""

import shlex
import time
from typing import Any

from xenio.text import printable

from .analysis import TIMES, Profile, Row
from .text import table, valid

JSON_VERSION = 1
NAME_COLUMNS = {
    "symbol": ("owner", "component", "symbol"),
    "domain": ("domain",),
    "component": ("component",),
    "vcpu": ("domain", "vcpu"),
}


def facts(profile: Profile) -> dict[str, Any]:
    """All of the JSON report but its rows."""
    header, totals, names = profile.header, profile.totals, profile.names
    return {
        **{key: valid(getattr(header, key)) for key in ("host", "xen", "kernel", "source")},
        "command": [valid(word) for word in header.command],
        "started": header.started,
        "seconds": totals.seconds,
        "rate": header.rate,
        "cpus": header.cpus,
        "domain": profile.chosen,
        "samples": profile.samples,
        "recorded": profile.recorded,
        "idle": totals.idle,
        "others": totals.others,
        "lost": sum(totals.lost.values()) + totals.missed,
        "missed": totals.missed,
        "lost_by_domain": {names[domid]: lost for domid, lost in totals.lost.items() if lost},
        "owners": profile.owners(),
        "packets": profile.packets,
        "vifs": [
            vif._asdict() | {"name": valid(vif.name), "domain": names.get(vif.domid)}
            for vif in totals.vifs
        ],
        "ended": [names[domid] for domid in totals.ended],
        "without_symbols": profile.without_symbols,
    }


def to_json(profile: Profile, by: str) -> dict[str, Any]:
    return {"version": JSON_VERSION, "by": by, **facts(profile), "rows": profile.rows(by)}


def summary(profile: Profile) -> list[str]:
    """What a reader must know before believing any row."""
    header, totals, known = profile.header, profile.totals, facts(profile)
    counts = {
        "recorded": profile.recorded,
        "idle": totals.idle,
        "lost": known["lost"],
        "in other domains": totals.others,
    }
    taken = max(sum(counts.values()), 1)
    started = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(header.started))
    lines = [f"Host:     {header.host}, Xen {header.xen}, Linux {header.kernel}, {started}"]
    if header.command:
        lines.append(f"Command:  {shlex.join(header.command)}")
    lines += [
        f"Source:   {header.source}, {header.rate:,} samples a second on each of "
        f"{header.cpus} CPUs, for {totals.seconds:,.1f} s",
        "Samples:  " + ", ".join(f"{n:,} {what} ({n / taken:.1%})" for what, n in counts.items()),
    ]
    if profile.chosen:
        lines.append(f"Shown:    the {profile.samples:,} samples of {profile.chosen}")
    if profile.packets:
        each = profile.cost(profile.samples)["ns_per_packet"]
        lines.append(f"Packets:  {profile.packets:,} through the vifs, {each:,.0f} ns of CPU each")
    if losses := known["lost_by_domain"]:
        where = ", ".join(f"{lost:,} in {name}" for name, lost in losses.items())
        lines.append(f"Lost:     {where}; their figures are too low, so try a lower rate")
    if totals.missed:
        lines.append(f"Missed:   {totals.missed:,} of the lost came too late, so times are too low")
    if known["ended"]:
        lines.append(f"Ended:    {', '.join(known['ended'])}, during the profile")
    if profile.without_symbols:
        lines.append(
            f"Unnamed:  the profile has no symbols for {', '.join(profile.without_symbols)}"
        )
    return [printable(line) for line in lines]


def names_of(row: Row, by: str) -> list[str]:
    *others, name = (str(row[key]) for key in NAME_COLUMNS[by])
    return [*others, f"{name} [{row['module']}]" if row.get("module") else name]


def limited(rows: list[Row], by: str, top: int | None) -> tuple[list[Row], list[Row]]:
    """The rows to show, and the rest. Only symbols are too many to show by default."""
    if top is None:
        top = 25 if by == "symbol" else 0
    return (rows[:top], rows[top:]) if top else (rows, [])


def render(profile: Profile, by: str, top: int | None = None) -> str:
    levels = {"kernel": "kernel", "user": "user", "xen": "Xen for it"} if by == "domain" else {}
    times = list(TIMES) if by == "vcpu" else []

    def share_of_time(seconds: float | None) -> str:
        return "-" if seconds is None else f"{seconds / (profile.totals.seconds or 1):.1%}"

    def figures(row: Row) -> list[str]:
        return [
            f"{row['share']:.1%}",
            f"{row['samples']:,}",
            *([f"{row['ns_per_packet']:,.1f}"] if profile.packets else []),
            *(f"{row[level]:,}" if level in row else "" for level in levels),
            *(share_of_time(row.get(key)) for key in times),
        ]

    rows = profile.rows(by)
    shown, rest = limited(sorted(rows, key=lambda row: -row["samples"]), by, top)
    heads = ["share", "samples", *(["ns/packet"] if profile.packets else []), *levels.values()]
    heads += times
    cells = [[*heads, *NAME_COLUMNS[by]]]
    cells += [figures(row) + names_of(row, by) for row in shown]
    if rest:
        blanks = [""] * (len(NAME_COLUMNS[by]) - 1)
        remainder = profile.cost(sum(row["samples"] for row in rest))
        cells.append([*figures(remainder), *blanks, f"({len(rest):,} more; --top 0 shows all)"])
    lines = [*summary(profile), "", table(cells, len(heads)) if rows else "No samples."]
    if levels:
        lines += [
            "",
            'The row xen is all of Xen. "Xen for it" splits that by the domain it ran in.',
        ]
    if times:
        note = "Its times are shares of the profile's length. xen's vCPUs are idle CPUs."
        lines += ["", "This profile has no vCPU times." if profile.totals.vcpus is None else note]
    return "\n".join(lines)
