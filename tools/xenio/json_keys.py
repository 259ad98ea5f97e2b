"""What each `--json` prints. tests/unit/test_json_keys.py holds these to the real output."""

from .latency import PERCENTILES
from .usage import Table

VERSION = {"version": "1, the version of this format"}
AS_IN_STATUS = "as in `xenio status`"
TRAFFIC = "receive_packets, receive_bytes, transmit_packets, transmit_bytes"

STATUS = [
    Table("JSON", "Key", VERSION | {
        "xen": "the running Xen's version, or null",
        "settings": "each key of `xenio set` that could be read; `bridge` is for new bridges",
        "llcs": "for each LLC, a list of its online CPUs",
        "llc_source": "how Xen found them",
        "llc_details": "for each LLC, its index `llc` and whatever else Xen reports",
        "pools": "`pool`, `scheduler`, `active`, and the `reason` when the policy is off",
        "domains": "`domid`, `name`, and its own `cosched` and `steal`: `on`, `off` or `default`",
        "vcpus": "see below",
        "map": "the core map's `version`, its `rows`, and how many domains it has `left_out`",
        "counters": "Xen's, by name: `pairs`, `moves`, `refused_REASON`, `credit_lent`, "
        "`weight_lent` and others",
        "bridges": "by name: `mode`, `fast` frames, and `slow` frames by reason. With Debian's "
        "module, `mode` and `fast` are null",
        "vifs": "by device, such as `vif3.0`: netback's counters. Empty with Debian's netback",
        "backlogs": "by device: the packets now in `rx_queued` and `tx_held`",
        "drops": "by device: `receive` and `transmit`, each with dropped packets by cause. Empty "
        "with Debian's netback",
        "built_off": "up to eight causes for each fast `path`: upstream's `file`, the `name` in "
        "it, and its `state`: `changed`, `missing`, `unreadable` or `unrecorded`",
        "missing": "a sentence for each part that could not be read, and for what a PVH dom0 lacks",
    }, "Every key is there on any host."),
    Table("JSON: each of vcpus", "Key", {
        "domid, name, vcpu": "which vCPU; `name` is null while xenstore has none",
        "cpu, llc": "where it last ran; `llc` is an index into `llcs`",
        "running, io, backend": "whether it is on a CPU now, does I/O, and serves other domains",
        "touched_by": "who last wrote its row in the core map, which gives `cpu`, `llc` and "
        "`running`: `scheduler` or `nic`. Null if it has no row, and those come from hypfs",
        "home": "the LLC that it is being kept in, or null",
        "peer_domid, peer_vcpu": "the vCPU that it is paired with, or null",
        "lent, borrowed": "running totals of credit stealing",
        "running_ns, runnable_ns": "Xen's runstate times",
        "queued_ns, capped_ns": "its time waiting for a CPU, and held back by its domain's cap",
        "server_domid, server_vcpu": "the backend vCPU that does the most for it, or null",
        "refused": "why those two are not kept in one LLC, or null",
    }),
]  # fmt: skip

TOP = [
    Table("JSON", "Key", VERSION | {
        "seconds": "the time that the view covers",
        "xen, settings, missing": AS_IN_STATUS,
        "pairs": "pairs of vCPUs now",
        "moves, credit_lent, weight_lent": "the rates of Xen's counters",
        "guests": "see below",
        "bridges": "by name: `mode`, the rate of `frames`, `fast_share`, and `slow` by reason",
        "llcs": "`llc`, `cpus`, how many CPUs' worth were `running`, and `vcpus`. Under another "
        "Xen there is one, whose `llc` is null",
    }, "Rates are per second, and shares are from 0 to 1. Either is null while unknown."),
    Table("JSON: each of guests", "Key", {
        "domid, name": "the guest",
        f"{TRAFFIC}, drops": "its rates",
        "drop_causes": "`receive` and `transmit`, each with the rates above 0 by cause",
        "cause": "the first that `xenio why` would give, or null",
    }),
    Table("JSON: each of vcpus", "Key", {
        "domid, name, vcpu, cpu, io, backend, home": AS_IN_STATUS,
        "running, waiting, capped": "its shares of time on a CPU, queueing, and held by a cap",
        "lent, borrowed": "its rates of credit stealing",
        "peer": "null, or `domid`, `name`, `vcpu` and `llc`",
    }),
]  # fmt: skip

WHY = [
    Table("JSON", "Key", VERSION | {
        "seconds": "the time that it watched for",
        "domid, name": "the guest",
        TRAFFIC: "its rates, per second",
        "causes": "in order, each with an `id`, a `text`, its figures in `evidence`, and `fixes`, "
        "which have a `command` and a `caution` or null. Empty for a healthy guest",
        "missing": AS_IN_STATUS,
    }),
]  # fmt: skip

DOCTOR = [
    Table("JSON", "Key", VERSION | {
        "problems": "how many there are",
        "findings": "each with an `id`, a `level` (`problem` or `note`), a `text`, and `fixes`, "
        "which have a `command` and a `caution` or null",
    }),
]  # fmt: skip

AB = [
    Table("JSON", "Key", VERSION | {
        "command, features": "what was run, and what was switched",
        "measure": "`seconds` or `number`",
        "off, on": "the figures, in order of pair",
        "ratio, interval": "on / off, and its 95% confidence interval",
        "verdict": "as above",
        "pairs_needed": "for an inconclusive result, how many pairs should settle it; else null",
    }),
]  # fmt: skip

TRACE = [
    Table("JSON", "Key", VERSION | {
        "every, seconds, lost": "the sampling, its length, and the samples lost",
        "paths": "one for each source and target, the busiest first; empty without traffic",
    }),
    Table("JSON: each of paths", "Key", {
        "from, to": "a `kind`: `nic`, `guest` or `host`. A guest has a `domid`, and a `name` if "
        "xenstore had one; otherwise they are null",
        "packets, frames": "the samples that were timed, and the frames that they stand for. A "
        "guest's GSO packet counts as the frames that it would be split into",
        "unfinished, frozen, invalid": "the samples that were left out, as above",
        "stages": f"by name, in order: `count`, {', '.join(f'`p{p}_ns`' for p in PERCENTILES)} "
        "and `max_ns`. Empty if `packets` is 0",
    }),
]  # fmt: skip
