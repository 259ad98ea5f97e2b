"""The settings file's syntax, and which section fits which name."""

import codecs
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scheduler_source
from xenio import XenioError
from xenio.apply.file import BRIDGE, DOMAIN, HOST, Setting, parse
from xenio.apply.names import Sections
from xenio.hypervisor import DOMAIN_SETTINGS, DOMAIN_VALUES, RANGES
from xenio.settings import KEYS

ROOT = Path(__file__).parents[2]
SYNONYMS = {"on": ("yes", "true"), "off": ("no", "false")}
quick = settings(derandomize=True, database=None, deadline=None, max_examples=100)


def host_values(key):
    if key in RANGES:
        return st.integers(*RANGES[key]).map(str)
    return st.sampled_from([value for value in KEYS[key] if value != "bypass"])


def section(kind, name, values):
    return st.fixed_dictionaries({}, optional={(kind, name, key): values[key] for key in values})


OWN = dict.fromkeys(DOMAIN_SETTINGS, st.sampled_from(DOMAIN_VALUES))
meanings = st.tuples(
    section(HOST, "", {key: host_values(key) for key in KEYS}),
    section(DOMAIN, "web", OWN),
    section(BRIDGE, "br0", {"bridge": st.sampled_from(KEYS["bridge"])}),
    section(DOMAIN, "Caf\xe9 #2", OWN),
).map(lambda parts: {key: value for part in parts for key, value in part.items()})


def typed(meaning, random):
    """Its lines, as a careless person might write them."""

    def gap():
        return random.choice(["", " ", "\t", "  ", "\xa0"])

    def case(word):
        word = random.choice([word, *SYNONYMS.get(word, ())])
        return "".join(random.choice([each, each.upper()]) for each in word)

    lines = []
    for (kind, name, key), value in meaning.items():
        lines += random.choice([[], [gap()], [f"{gap()}# steal = never"], ["; [bridge"]])
        if kind != HOST:
            lines.append(f"{gap()}[{gap()}{case(kind)} {gap()}{name}{gap()}]{gap()}")
        quote, end = random.choice(["", '"', "'"]), random.choice(["", "# why", "; a = b"])
        lines.append(f"{gap()}{case(key)}{gap()}={gap()}{quote}{case(value)}{quote}{gap()}{end}")
    return lines


def saved(lines, random):
    text = random.choice(["\n", "\r\n"]).join(lines) + random.choice(["", "\n", "\r\n"])
    return text.encode(random.choice(["utf-8", "utf-8-sig"]))


def errors(data):
    with pytest.raises(XenioError) as caught:
        parse(data, "f")
    return str(caught.value).split("\n")


@quick
@given(meanings, st.randoms(use_true_random=False))
def test_layout_makes_no_difference(meaning, random):
    assert parse(saved(typed(meaning, random), random), "f").meaning() == meaning


@quick
@given(meanings, st.randoms(use_true_random=False), st.sampled_from(["x", "a = b", "[domain]"]))
def test_one_bad_line_is_named_by_its_number(meaning, random, bad):
    lines = typed(meaning, random)
    lines.insert(at := random.randint(0, len(lines)), bad)
    [error] = errors(saved(lines, random))
    assert error.startswith(f"f: line {at + 1}: ")


@quick
@given(st.lists(st.binary(max_size=4) | st.sampled_from([
    b"[domain ", b"[bridge ", b"]", b'"', b"\n", b"=", b"steal", b"on", b"0", codecs.BOM_UTF16_LE,
    b",", b"*",
])))  # fmt: skip
def test_any_bytes_give_settings_or_a_printable_error(pieces):
    try:
        assert all(each.key in KEYS for each in parse(b"".join(pieces), "f").settings)
    except XenioError as error:
        assert all(line.startswith("f: ") and line.isprintable() for line in str(error).split("\n"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("steer off", "1: expected KEY = VALUE"),
        ("stear = off", "1: unknown key 'stear'"),
        ("steer =", "1: bad value '' for steer: expected on or off"),
        ("steal = default", "in a [domain] section"),
        ("cosched-followers = 1025", "from 1 to 1024, not 1025"),
        ("cosched-wait-us = 5,000", "expected a whole number"),
        ("bridge = bypass", "needs a [bridge NAME] section"),
        ("steer = on\n\nSTEER = off", "3: steer is off here, but on on line 1"),
        ("[domain web]\nsteer = off", "2: a [domain] section takes only cosched and steal"),
        ("[guest web]\nsteal = default", "1: expected [domain NAME] or [bridge NAME]"),
        ("[domain web] steal = off", "1: expected [domain NAME]"),
        ("[domain \u201cweb\u201d]", "1: expected [domain NAME]"),
        ("[domain web[12]", "1: expected [domain NAME]"),
        ('[domain "a" "b"]', "1: expected [domain NAME]"),
        ("[domain ]", "1: expected [domain NAME]"),
        ('[domain "a"]\nsteal = yes\n[domain a]\nsteal = no', "4: steal is off here, but on"),
        ("[domain 3]", 'write "3"'),
        ("[domain caf\udce9]", "not in UTF-8"),
        ("version = 2\nnew-key = 1", "1: this xenio reads version 1"),
        ("steer = o\0n", "expected at most 1 MiB of text"),
        pytest.param("#" * (1 << 20) + "\n", "expected at most 1 MiB", id="huge"),
        pytest.param("x" * 1001, "more than 1000 characters", id="long"),
    ],
)
def test_an_error_names_its_cause(text, cause):
    [error] = errors(text.encode(errors="surrogateescape"))
    assert cause in error


def test_errors_stop_at_ten():
    assert len(errors(b"x\n" * 50)) == 10


def test_what_is_unusual_but_clear():
    text = b'#caf\xe9\ncosched-events=010\n[domain 0]\nsteal=on\nsteal=on\n[domain "7"]\nsteal=off'
    assert parse(text, "f").meaning() == {
        (HOST, "", "cosched-events"): "10",
        (DOMAIN, "Domain-0", "steal"): "on",
        (DOMAIN, "7", "steal"): "off",
    }


def test_the_installed_file_sets_nothing_and_shows_every_key():
    data = (ROOT / "tools/system/xenio.conf").read_bytes()
    assert parse(data, "f").settings == []
    shown = parse(re.sub(rb"(?m)^#(?=[a-z\[])", b"", data), "f").settings
    assert {each.key for each in shown if each.kind == HOST} == set(KEYS)
    assert {each.kind for each in shown} == {HOST, DOMAIN, BRIDGE}


def test_the_ranges_are_xens():
    source = scheduler_source.read("params.c")
    found = re.findall(r'^NUMBER\(\w+, "(.+)", (\d+), (\d+)\)', source, re.MULTILINE)
    assert {key: (int(low), int(high)) for key, low, high in found} == RANGES


@pytest.mark.parametrize(
    ("written", "present", "fits", "doubts"),
    [
        ("web", "web db", {"web": "web"}, 0),
        ("WEB", "web", {"web": "WEB"}, 0),
        ("web", "web WEB", {"web": "web"}, 0),
        ("Web", "web WEB", {}, 1),
        ("web WEB", "web", {"web": "web"}, 1),
        ("Web WEB", "web", {}, 2),
        ("web", "web2 we", {}, 0),
        ("web", "web--incoming", {"web--incoming": "web"}, 0),
    ],
)
def test_which_section_fits(written, present, fits, doubts):
    lines = [Setting(DOMAIN, name, "steal", "off", 1) for name in written.split()]
    sections = Sections(lines, DOMAIN, present.split())
    found = {name: sections.find(name, "steal") for name in present.split()}
    assert {name: own.name for name, own in found.items() if own} == fits
    assert len(sections.doubts) == doubts
