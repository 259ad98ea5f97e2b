"""The man pages have an entry for all that the commands accept, and for nothing else."""

import re

import pytest

from command_lines import OPTIONS, PROGRAMS, TOOLS
from xenio import doctor, hypervisor, settings
from xenio.apply import file

PAGES = {
    "xenio": "system/man/xenio.8",
    "xenio.conf": "system/man/xenio.conf.5",
    "xenoprof": "system/man/xenoprof.1",
}


def parts(text, macro):
    _, *pieces = re.split(rf"^\.{macro} (.*)\n", text, flags=re.MULTILINE)
    return dict(zip(pieces[::2], pieces[1::2], strict=True))


def section(page, title):
    return parts((TOOLS / PAGES[page]).read_text(), "SH")[title]


def entries(text):
    """The words of each entry's tag. A dash that is not `\\-` would not survive being copied."""
    tags = re.findall(r"^\.TP\n\.\w+ (.*)", text, re.MULTILINE)
    bare = (re.sub(r"\\fI\w+|\\f.", " ", tag) for tag in tags)
    return [[word.replace("\\", "") for word in re.findall(r"(?:\w|\\-)+", tag)] for tag in bare]


@pytest.mark.parametrize("program", PROGRAMS)
def test_each_subcommand_has_a_subsection(program):
    assert set(parts(section(program, "SUBCOMMANDS"), "SS")) == PROGRAMS[program]


@pytest.mark.parametrize(("program", "name"), OPTIONS)
def test_each_option_is_under_its_subcommand(program, name):
    text = parts(section(program, "SUBCOMMANDS"), "SS")[name]
    words = {word for entry in entries(text) for word in entry}
    assert {word for word in words if word.startswith("-")} == set(OPTIONS[program, name])


@pytest.mark.parametrize("program", PROGRAMS)
def test_each_choice_of_an_option_is_given(program):
    tags = [set(entry) for entry in entries(section(program, "SUBCOMMANDS"))]
    for name in PROGRAMS[program]:
        for option, action in OPTIONS[program, name].items():
            assert any({option, *(action.choices or ())} <= tag for tag in tags), option


def test_each_key_is_given_with_its_values():
    given = {key: set(values) for key, *values in entries(section("xenio", "SETTINGS"))}
    assert given == {key: set(values or ()) for key, values in settings.KEYS.items()}


@pytest.mark.parametrize(
    ("kind", "values"),
    [(file.DOMAIN, hypervisor.DOMAIN_VALUES), (file.BRIDGE, settings.KEYS["bridge"])],
)
def test_each_kind_of_section_is_given_with_its_keys(kind, values):
    given = {key: set(rest) for key, *rest in entries(section("xenio.conf", f"{kind.upper()}S"))}
    assert given == {key: set(values) for key in file.SECTION_KEYS[kind]}


def test_the_example_file_is_valid():
    text = re.sub(r"(?m)^\.E[XE]$|\\", "", section("xenio.conf", "EXAMPLES"))
    assert len(file.parse(text.encode(), "example").settings) == 3


def test_each_finding_is_explained():
    assert {name for (name,) in entries(section("xenio", "FINDINGS"))} == set(doctor.IDS)
