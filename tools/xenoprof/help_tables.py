"""The tables that end `--help`. tests/unit/test_json_keys.py holds the JSON to the real output."""

from xenio.usage import Table

from .components import MEANINGS

EXIT = Table("Exit status", "Status", {
    "0": "success; but `record` exits with its COMMAND's status",
    "1": "any failure of `xenoprof` itself, with its cause in one line on standard error",
    "130": "Ctrl-C, unless it ends a recording",
})  # fmt: skip

COMPONENTS = Table("Components", "Component", MEANINGS)
NAMES = Table("Special names", "Name", {
    "[user]": "all user code",
    "[unknown]": "an address with no symbol: Xen's stubs, or a kernel whose symbols were not found",
    "NAME#DOMID": "a guest whose name is `xen`, `dom0`, `idle`, `unknown` or an earlier guest's",
    "\\x1b": "a control character, a byte that is not UTF-8, or `;` in folded stacks. JSON keeps "
    "control characters",
})  # fmt: skip

REPORT = [
    Table("JSON", "Key", {
        "version": "1, the version of this format",
        "by, domain": "the two options",
        "host, xen, kernel, command": "what was profiled",
        "started, seconds": "when, in Unix time, and for how long",
        "source, rate, cpus": "`timer` or `pmu`; samples a second on each CPU; the CPUs",
        "recorded, idle, others": "samples of running code, of a halted CPU, and of a domain that "
        "was not profiled",
        "lost, lost_by_domain, missed": "samples lost: in all, to a domain's full buffer, and to a "
        "late timer",
        "samples, owners": "the samples in the rows: in all, and by owner",
        "packets": "the divisor of time per packet",
        "vifs": "each one's `name`, `domain`, `domid`, `rx_packets` and `tx_packets`, as dom0 "
        "counts them",
        "ended, without_symbols": "domains destroyed meanwhile; owners whose code has no names",
        "rows": "each has `samples`, `share` (0 to 1), `seconds`, `ns_per_packet` (null with no "
        "packets), and the keys below",
    }),
    Table("JSON: a row's other keys", "With", {
        "--by symbol": "`owner`, `symbol`, `module` (or null) and `component`",
        "--by domain": "`domain`, `domid` (null for Xen), and samples in `kernel`, `user`, `xen`",
        "--by component": "`component`",
        "--by vcpu": "`domain`, `domid`, `vcpu`, and the seconds `running`, `queueing` and "
        "`capped`, which are null in a profile from before xenio 0.2",
    }, "Components are all there, in the order above. Other rows come largest first."),
]  # fmt: skip

DIFF = [
    Table("JSON", "Key", {
        "version, by": "as in `xenoprof report`",
        "a, b": "each profile's other keys from there, but for its rows",
        "rows": "each has its names; `a` and `b`, with `samples`, `share`, `seconds` and "
        "`ns_per_packet`; `share_change` and `ns_per_packet_change`",
    }),
]  # fmt: skip

GRAPH = Table("In the graph", "Action", {
    "Pointer, arrow keys": "show a frame's samples, share and time per packet",
    "Click, Enter": "zoom in. The table below the graph lists the top symbols there",
    "Backspace, Esc": "zoom out one level; reset",
    "`/`": "search names in any case, and total the matches",
}, "Its levels are the domain; `xen`, `kernel` or `user`; the component; any `[module]`; and the "
"symbol.", literal=False)  # fmt: skip

TABLES = {
    "xenoprof": [EXIT],
    "report": [COMPONENTS, NAMES, *REPORT],
    "flame": [GRAPH],
    "diff": DIFF,
}
