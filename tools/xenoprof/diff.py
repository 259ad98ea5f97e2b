"""Two profiles side by side. Rows match by name, since domids and addresses change."""

from typing import Any

from . import report
from .analysis import KEYS, Profile, Row
from .text import table


def rows(a: Profile, b: Profile, by: str) -> list[Row]:
    """The largest change first: in time per packet if both have packets, and else in share."""
    in_a, in_b = (
        {tuple(row[key] for key in KEYS[by]): row["samples"] for row in profile.rows(by)}
        for profile in (a, b)
    )
    compared = [
        dict(zip(KEYS[by], key, strict=True))
        | _compare(a.cost(in_a.get(key, 0)), b.cost(in_b.get(key, 0)))
        for key in in_a | in_b
    ]
    change = "ns_per_packet_change" if a.packets and b.packets else "share_change"
    return sorted(compared, key=lambda row: -abs(row[change]))


def _compare(a: Row, b: Row) -> Row:
    times = a["ns_per_packet"], b["ns_per_packet"]
    return {
        "a": a,
        "b": b,
        "share_change": b["share"] - a["share"],
        "ns_per_packet_change": None if None in times else times[1] - times[0],
    }


def to_json(a: Profile, b: Profile, by: str) -> dict[str, Any]:
    return {
        "version": report.JSON_VERSION,
        "by": by,
        "a": report.facts(a),
        "b": report.facts(b),
        "rows": rows(a, b, by),
    }


def render(a: Profile, b: Profile, by: str, top: int | None = None) -> str:
    timed = bool(a.packets and b.packets)

    def figures(row: Row) -> list[str]:
        cells = [*(f"{row[side]['share']:.1%}" for side in "ab"), f"{row['share_change']:+z.1%}"]
        if timed:
            cells += [f"{row[side]['ns_per_packet']:,.1f}" for side in "ab"]
            cells.append(f"{row['ns_per_packet_change']:+z,.1f}")
        return cells

    heads = ["share A", "share B", "change"]
    if timed:
        heads += ["ns/packet A", "ns/packet B", "change"]
    shown, rest = report.limited(rows(a, b, by), by, top)
    cells = [[*heads, *report.NAME_COLUMNS[by]]]
    cells += [figures(row) + report.names_of(row, by) for row in shown]
    lines = []
    for label, profile in ("A", a), ("B", b):
        lines += [*(f"{label}  {line}" for line in report.summary(profile)), ""]
    lines.append(table(cells, len(heads)))
    if rest:
        lines.append(f"({len(rest):,} more; --top 0 shows all)")
    return "\n".join(lines)
