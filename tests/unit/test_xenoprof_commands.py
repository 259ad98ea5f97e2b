"""report, diff, flame and export, from the command line."""

import gzip
import json
import os
import random
import subprocess
import sys
from collections import defaultdict
from html.parser import HTMLParser
from pathlib import Path

import pytest

import xenoprof
from profiles import IN_XEN, KERNEL, MEMCPY, SAMPLES, TCP, TOTALS, encode, guests
from xenoprof.__main__ import run

HOSTILE = "</script><!--<img src=x>$data;\x1b[2J\x9b\n\u2028\u202e\udcff é"
SHOWN = r"</script><!--<img src=x>$data;\x1b[2J\x9b\n\u2028\u202e\xff é"


@pytest.fixture(autouse=True)
def profile(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = Path("xenoprof.data")
    path.write_bytes(encode())
    return path


@pytest.fixture
def hostile(profile):
    header = guests(HOSTILE)._replace(host=HOSTILE, command=[HOSTILE])
    listings = {1: f"{TCP:x} T a;\x1b<b>\t[</script>]\n"}
    totals = TOTALS._replace(lost={1: 1}, ended=[1])
    profile.write_bytes(encode([(1, TCP, KERNEL, 3)], listings, header, totals))


@pytest.fixture
def succeed(capsys):
    def command(line):
        assert run(line.split()) == 0
        return capsys.readouterr().out

    return command


@pytest.fixture
def fail(capsys):
    def command(line):
        assert run(line.split()) == 1
        out, error = capsys.readouterr()
        assert not out and error.startswith("xenoprof: ") and error[:-1].isprintable()
        return error

    return command


def columns(output, *keys):
    return [tuple(row[key] for key in keys) for row in json.loads(output)["rows"]]


def squeezed(output):
    return [" ".join(line.split()) for line in output.splitlines()]


def test_by_symbol(succeed):
    output = succeed("report --json --top 1")
    assert columns(output, "owner", "symbol", "module", "component", "samples") == [
        ("xen", "memcpy", None, "domain copy", 35),
        ("dom0", "br_forward", "bridge", "bridge", 25),
        ("web", "memcpy", None, "other", 15),
        ("web", "[user]", None, "application", 10),
        ("dom0", "tcp_ack", None, "TCP/IP", 8),
        ("xen", "schedule", None, "scheduling", 4),
        ("web", "[unknown]", None, "other", 2),
        ("xen", "[unknown]", None, "other", 1),
    ]
    assert columns(output, "share", "seconds", "ns_per_packet")[1] == (0.25, 0.025, 25_000)
    facts = json.loads(output)
    assert [facts[key] for key in ("version", "idle", "lost", "others")] == [1, 90, 3, 7]
    assert facts["owners"] == {"xen": 40, "dom0": 33, "web": 27}


def test_by_domain(succeed):
    output = succeed("report --by domain --json")
    assert columns(output, "domain", "domid", "samples", "kernel", "user", "xen") == [
        ("xen", None, 40, 0, 0, 4),
        ("dom0", 0, 33, 33, 0, 31),
        ("web", 4, 27, 17, 10, 5),
    ]


def test_by_component(succeed):
    rows = dict(columns(succeed("report --by component --json"), "component", "samples"))
    assert (len(rows), sum(rows.values()), rows["other"], rows["driver"]) == (18, 100, 18, 0)


def test_text(succeed):
    lines = squeezed(succeed("report --top 2"))
    assert lines[2:5] == [
        "Source: timer, 1,000 samples a second on each of 4 CPUs, for 0.1 s",
        "Samples: 100 recorded (50.0%), 90 idle (45.0%), 3 lost (1.5%), 7 in other domains (3.5%)",
        "Packets: 1,000 through the vifs, 100,000 ns of CPU each",
    ]
    assert lines[-2:] == [
        "25.0% 25 25,000.0 dom0 bridge br_forward [bridge]",
        "40.0% 40 40,000.0 (6 more; --top 0 shows all)",
    ]


@pytest.mark.parametrize(
    ("domain", "samples", "packets"),
    [("web", 32, 500), ("4", 32, 500), ("dom0", 64, 1000), ("xen", 40, 1000)],
)
def test_one_domain(succeed, domain, samples, packets):
    facts = json.loads(succeed(f"report --json --domain {domain}"))
    assert (facts["samples"], facts["packets"]) == (samples, packets)
    assert sum(row["share"] for row in facts["rows"]) == pytest.approx(samples / 100)


def test_names_are_kept_apart(profile, succeed):
    header = guests("xen", "idle", "dom0", "a#6", "a", "a", "")
    profile.write_bytes(encode([(n, TCP, KERNEL, n) for n in range(1, 9)], {1: ""}, header))
    facts = json.loads(succeed("report --json"))
    names = ["dom0", "xen#1", "idle#2", "dom0#3", "a#6", "a", "a#6#6", "dom7", "dom8"]
    assert facts["owners"] == {"xen": 0} | {name: domid for domid, name in enumerate(names)}
    assert facts["without_symbols"] == sorted(names[1:])


@pytest.mark.parametrize("seed", range(5))
def test_every_view_holds_every_sample(profile, succeed, seed):
    chance = random.Random(seed)
    samples = [
        (chance.choice([0, 4, 9, 0x7FFF]), address + chance.randrange(5000), chance.randrange(3), n)
        for _, address, _, n in chance.choices(SAMPLES, k=60)
    ]
    profile.write_bytes(encode(samples))
    total = sum(each[3] for each in samples)
    for by in "symbol", "domain", "component":
        assert sum(n for (n,) in columns(succeed(f"report --json --by {by}"), "samples")) == total
    assert (
        sum(int(line.split()[-1]) for line in squeezed(succeed("export --format folded"))) == total
    )


@pytest.mark.parametrize("by", ["symbol", "domain", "component"])
def test_no_samples_and_no_packets(profile, succeed, by):
    profile.write_bytes(encode([], totals=TOTALS._replace(idle=0, others=0, lost={}, vifs=[])))
    for command in "report", f"diff {profile} {profile}":
        output = succeed(f"{command} --by {by}")
        assert "0 recorded" in output and "packet" not in output


def test_diff(succeed):
    after = [(0, MEMCPY, IN_XEN, 10), (1, 0x1000, 0, 10)]  # web has a new domid
    Path("b").write_bytes(encode(after, header=guests("web"), totals=TOTALS._replace(lost={})))
    output = succeed("diff xenoprof.data b --json")
    rows = columns(output, "symbol", "share_change", "ns_per_packet_change")
    assert len(rows) == 8
    assert set(rows[:2]) == {("memcpy", 0.5 - 0.35, -25_000), ("br_forward", -0.25, -25_000)}
    assert rows[-1] == ("[user]", 0.4, 0)
    lines = squeezed(succeed("diff xenoprof.data b --by domain"))
    assert "33.0% 0.0% -33.0% 33,000.0 0.0 -33,000.0 dom0" in lines


def test_diff_without_packets_goes_by_share(succeed):
    Path("b").write_bytes(encode([(4, 0x1000, 0, 1)], totals=TOTALS._replace(vifs=[])))
    output = succeed("diff xenoprof.data b --by component --json")
    rows = columns(output, "component", "share_change", "ns_per_packet_change")
    assert rows[0] == ("application", 0.9, None)


def test_folded(succeed):
    lines = succeed("export --format folded").splitlines()
    assert "dom0;kernel;bridge;[bridge];br_forward 25" in lines
    assert "web;xen;domain copy;memcpy 5" in lines


def varints(data):
    """Yields each number from an iterator of bytes, which the caller may also advance."""
    value = shift = 0
    for byte in data:
        value, shift = value + ((byte % 128) << shift), shift + 7
        if byte < 128:
            yield value
            value = shift = 0


def protobuf(data):
    stream, fields = iter(data), defaultdict(list)
    numbers = varints(stream)
    for key in numbers:
        value = next(numbers)
        assert key % 8 in (0, 2)
        fields[key // 8].append(bytes(next(stream) for _ in range(value)) if key % 8 else value)
    return fields


def pprof(succeed):
    """The message, its strings, and the values by stack."""
    succeed("export --format pprof -o out")
    top = protobuf(gzip.decompress(Path("out").read_bytes()))
    strings = [each.decode() for each in top[6]]
    functions = {each[1][0]: strings[each[2][0]] for each in map(protobuf, top[5])}
    names = {each[1][0]: functions[protobuf(each[4][0])[1][0]] for each in map(protobuf, top[4])}
    stacks = {
        tuple(names[each] for each in varints(sample[1][0])): list(varints(sample[2][0]))
        for sample in map(protobuf, top[2])
    }
    return top, strings, stacks


def test_pprof(succeed):
    top, strings, stacks = pprof(succeed)
    assert strings[0] == ""
    types = [(strings[each[1][0]], strings[each[2][0]]) for each in map(protobuf, top[1])]
    assert types == [("samples", "count"), ("cpu", "nanoseconds")]
    assert (top[9], top[10], top[12]) == ([18 * 10**17], [50_000_000], [1_000_000])
    assert stacks["xen: memcpy", "domain copy", "xen", "dom0"] == [30, 30_000_000]
    assert sum(values[0] for values in stacks.values()) == 100


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.data = [], {}, None
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= dict(attrs)

    def handle_data(self, data):
        if self.attributes.get("id") == "data" and not self.data:
            self.data = json.loads(data)


def test_flame(succeed):
    succeed("flame")
    page = Page(Path("xenoprof.html").read_text())
    assert not {"src", "href"} & page.attributes.keys()
    node, widest = page.data["root"], []
    while node["children"]:
        assert node["samples"] == sum(child["samples"] for child in node["children"])
        node = node["children"][0]
        widest.append((node["name"], node["samples"]))
    assert widest[:3] == [("dom0", 64), ("kernel", 33), ("bridge", 25)]
    assert widest[3:] == [("[bridge]", 25), ("br_forward", 25)]


@pytest.mark.usefixtures("hostile")
def test_names_stay_text(succeed):
    for command in "report", "report --by domain", "diff xenoprof.data xenoprof.data":
        output = succeed(command)
        assert SHOWN in output and output.replace("\n", "").isprintable()
    assert columns(succeed("report --json"), "owner") == [(HOSTILE.replace("\udcff", r"\xff"),)]
    assert succeed("export --format folded") == (
        SHOWN.replace(";", r"\x3b") + r";kernel;other;[</script>];a\x3b\x1b<b> 3" + "\n"
    )
    assert [stack[-1] for stack in pprof(succeed)[2]] == [SHOWN]
    page = Page(succeed("flame -o -"))
    assert page.tags.count("script") == 2 and not {"img", "b"} & {*page.tags}
    assert page.data["root"]["children"][0]["name"] == SHOWN


@pytest.mark.usefixtures("hostile")
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "required"),
        ("report --by cpu", "invalid choice"),
        ("report --top -1", "not a number of rows"),
        ("report absent", "cannot read absent: No such file"),
        ("report .", "Is a directory"),
        ("report --domain db", f"no domain is named db; there are xen, dom0, {SHOWN}"),
        ("flame -o absent/x", "cannot write absent/x: No such file"),
    ],
)
def test_failures_are_one_line(fail, line, message):
    assert message in fail(line)


def test_the_input_is_never_overwritten(profile, fail):
    Path("soft").symlink_to(profile)
    Path("hard").hardlink_to(profile)
    for name in profile, "soft", "hard":
        assert "is the profile itself" in fail(f"flame -o {name}")
    assert profile.read_bytes() == encode()


def test_a_failed_write_keeps_the_old_file(fail, monkeypatch):
    def full(_):
        raise OSError(28, os.strerror(28))

    Path("out").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in fail("flame -o out")
    assert Path("out").read_text() == "old"
    assert sorted(os.listdir()) == ["out", "xenoprof.data"]


def test_output_keeps_links_modes_and_pipes(succeed):
    expected = succeed("export --format folded")
    Path("private").touch(0o600)
    Path("link").symlink_to("private")
    succeed("export --format folded -o link")
    assert (Path("private").read_text(), os.stat("private").st_mode & 0o777) == (expected, 0o600)
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        succeed("export --format folded -o pipe")
        assert pipe.read() == expected


def python(*arguments, **options):
    env = {"PYTHONPATH": str(Path(xenoprof.__file__).parents[1]), "PYTHONIOENCODING": "ascii"}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": env} | options
    return subprocess.run([sys.executable, *arguments], text=True, check=False, **options)


def test_a_closed_pipe_is_quiet():
    reading, writing = os.pipe()
    os.close(reading)
    result = python("-m", "xenoprof", "report", stdout=writing)
    os.close(writing)
    assert (result.returncode, result.stderr) == (1, "")


def test_a_full_disk_is_one_line():
    with open("/dev/full", "w") as full:
        result = python("-m", "xenoprof", "report", stdout=full)
    assert result.returncode == 1
    assert result.stderr == "xenoprof: [Errno 28] No space left on device\n"


@pytest.mark.usefixtures("hostile")
def test_an_ascii_terminal():
    assert SHOWN.replace("é", r"\xe9") in python("-m", "xenoprof", "report").stdout


def test_starting_imports_no_subcommand():
    modules = python("-c", "import sys, xenoprof.__main__; print(*sys.modules)").stdout.split()
    assert "xenoprof.cli" in modules
    assert not {"xenoprof.analysis", "xenoprof.record"} & {*modules}
