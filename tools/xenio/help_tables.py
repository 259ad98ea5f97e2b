"""The tables that end each subcommand's `--help`. Nothing else waits for this to be imported."""

from . import json_keys, settings
from .ab import result
from .apply.rules import RULES
from .doctor.finding import FINDINGS
from .hypervisor import RANGES
from .metrics.catalogue import FAMILIES, LABELS
from .usage import Table
from .why import CAUSES
from .why.watch import ACTIVE


def _key(key: str) -> tuple[str, str]:
    choices = settings.KEYS[key]
    values = "|".join(choices) if choices else "{}..{}".format(*RANGES[key])
    default, meaning = settings.ABOUT[key]
    return f"{key}={values}", f"{meaning} (default: `{default}`)"


EXIT = Table("Exit status", "Status", {
    "0": "success",
    "1": "a failure or a refusal, with its cause on standard error; also as each subcommand says",
    "2": "a malformed command line",
    "128+N": "signal N ended it",
})  # fmt: skip
FILES = Table("Files", "File", {
    "/etc/xenio.conf": "the settings that outlast a reboot",
    "/run/xenio/": "locks, and in `applied.json` the file that is in force and what it replaced",
})  # fmt: skip

LINES = Table("Warnings in the text", "Line", {
    "Missing:": "why a part could not be read",
    "Bypass:": "a bridge whose forwarded frames skip the firewall",
    "Full:": "the core map has left domains out",
    "Built off:": "a fast path that is off, and the function that upstream has changed",
})  # fmt: skip

KEYS = Table(
    "Keys", "Key", dict(map(_key, settings.KEYS)),
    "A value may be in any case. `yes` and `true` mean `on`, and `no` and `false` mean `off`. "
    "`netback` and `bridge` work under any hypervisor.",
)  # fmt: skip

COLUMNS = Table("Columns", "Column", {
    "FAST%, SLOW/S": "the share of frames on the fast path, and the two commonest reasons for the "
    "rest. Frames for dom0 count as `local`",
    "RX-*, TX-*": "what the guest received and sent, over all its vifs; the busiest comes first",
    "DROP/S, CAUSE": "what dom0 dropped on the way to (`rx`) or from (`tx`) the guest, and the "
    "commonest cause; `+` if there are others",
    "WHY": "the first cause that `xenio why` would give",
    "busy": "how many CPUs' worth the vCPUs that are now in the LLC have run for",
    "RUN%, WAIT%": "time on a CPU, and time queueing for one; time held by a cap is neither",
    "LENT/S, BORROW/S": "credit stealing; weight under credit2",
    "I/O": "`yes` for a vCPU that does I/O, `back` for one that serves others; these come first",
    "PEER": "the vCPU that it is paired with; `(apart)` while that is in another LLC",
}, "Each figure covers the last interval, or is `-` if its counter is new. Prefixes are powers of "
"1,000. A name that is too long ends in `~` and the domain's id.")  # fmt: skip
SCREEN = Table("On a terminal", "Key", {
    "q": "quit",
    "Up, Down, PgUp, PgDn": "scroll",
    "g": "hide or show the guests",
    "i": "hide or show the vCPUs that do no I/O",
})  # fmt: skip

METRICS = [
    Table("Metrics", "Metric", {
        each.sample_name + f"{{{','.join(each.labels.split())}}}" * bool(each.labels): each.text
        for each in FAMILIES.values()
    }, "A name that ends in `_total` is a counter, and the rest are gauges. One that ends in "
    "`_info` is always 1."),
    Table("Labels", "Label", LABELS),
]  # fmt: skip

VERDICTS = Table("Verdicts", "Verdict", {
    f"{result.HIGHER}, {result.LOWER}": "the interval leaves out 1: the features move the figure",
    result.SAME: f"it includes 1, and lies within {result.NEGLIGIBLE - 1:.0%} of it",
    result.INCONCLUSIVE: "it includes 1, and is wider",
})  # fmt: skip

STAGES = Table("Stages", "Stage", {
    "nic": "from the NIC's driver to the network stack: GRO, the rest of its batch, RPS",
    "fetch": "instead, for a guest's packet, from the start of netback's batch: the grant copy or "
    "map",
    "bridge": "until it is queued for the vif or NIC: the bridge, tc filters, netfilter",
    "queue": "until netback starts to copy it, or the NIC's driver gets it: the qdisc, netback's "
    "queue, and the wait for NAPI, the thread or the guest's buffers",
    "copy": "until the grant copy of its whole batch returns",
    "notify": "until the responses are pushed, and any event is sent",
    "total": "from the first stamp to the last",
}, "Packets to a NIC end with `queue`, and those from dom0 begin with it. Percentiles are by "
"nearest rank, and under 1% low. `MAX` is exact.")  # fmt: skip
LEFT_OUT = Table("Samples that are left out", "Line", {
    "Unfinished:": "dropped in `queue`, split there for a device without GSO, or missed a step",
    "Lost:": "found no room in the kernel. That is likelier behind long queues, so percentiles "
    "may be low; raise `--every`, or give `--domain`",
    "Frozen:": "had two equal stamps",
    "Invalid:": "had stamps out of order, from a faulty clock or a bug",
})  # fmt: skip

TABLES = {
    "xenio": [EXIT, FILES],
    "status": [LINES, *json_keys.STATUS],
    "set": [KEYS],
    "apply": RULES,
    "top": [COLUMNS, SCREEN, *json_keys.TOP],
    "why": [
        Table("Causes", "Cause", CAUSES, "They come in this order, except that from `cap` to "
              "`eoi-delay` the largest share is first. Whatever is in dom0 alone counts only while "
              f"the vif carries {ACTIVE} packets a second."),
        *json_keys.WHY,
    ],
    "doctor": [
        Table("Findings", "Finding",
              {name: f"{level}: {text}" for name, (level, text) in FINDINGS.items()}),
        *json_keys.DOCTOR,
    ],
    "metrics": METRICS,
    "ab": [VERDICTS, *json_keys.AB],
    "trace": [STAGES, LEFT_OUT, *json_keys.TRACE],
}  # fmt: skip
