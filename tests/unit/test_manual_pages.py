"""--help, and the reference and man pages that are made from it.

tests/install has lintian read the man pages, once they are roff.
"""

import argparse
import re
import subprocess
import sys

import pytest

import scheduler_source
from command_lines import OPTIONS, PARSERS, TOOLS
from fake_host import FakeHost
from xenio import settings
from xenio.apply import file
from xenio.metrics import catalogue, families
from xenio.usage import Parser, Table
from xenio_build import deb
from xenio_docs import blocks, commands, man, reference

ROOT = TOOLS.parent
MAN = {"xenio": "xenio.8", "xenoprof": "xenoprof.1"}


def part(page, heading):
    return re.split(r"\n#+ ", page.partition(f"# {heading}\n")[2])[0]


def test_the_reference_is_up_to_date():
    stored = {path.name: path.read_text() for path in (ROOT / "docs/reference").iterdir()}
    assert stored == reference.pages(), "run `make docs`"


@pytest.mark.parametrize(("program", "name"), OPTIONS)
def test_each_option_and_choice_is_under_its_subcommand(program, name):
    for page in reference.pages()[f"{program}.md"], man.pages("2000-01-01")[MAN[program]]:
        terms = re.findall(r"^(?:\| )?`(-[^`]*)`(?: \||\n:)", part(page, f"{program} {name}"), re.M)
        entries = [set(re.findall(r"[\w-]+", term)) for term in terms]
        for option, action in OPTIONS[program, name].items():
            assert any({option, *(action.choices or ())} <= entry for entry in entries), option


@pytest.mark.parametrize(("program", "name"), OPTIONS)
def test_help_has_its_tables_and_needs_no_other_package(program, name):
    command = [sys.executable, "-S", "-m", program, name, "--help"]
    shown = "".join(subprocess.check_output(command, cwd=TOOLS, text=True).split())
    assert shown.startswith(f"usage:{program}{name}")
    for table in commands.tables(PARSERS[program][name]):
        for term, text in table.rows.items():
            assert "".join(f"{term}{text}".split()) in shown


def test_a_command_that_runs_does_not_load_the_tables():
    program = "import sys, xenio.cli, xenoprof.cli; xenio.cli.parser(); xenoprof.cli.parser(False)"
    command = [sys.executable, "-c", f"{program}; print(*sys.modules)"]
    loaded = subprocess.check_output(command, text=True)
    assert "xenio.usage" in loaded and not re.search(r"help_tables|json_keys|\.record", loaded)


def test_a_percent_sign_is_only_text():
    parser = Parser(prog="p")
    parser.tables = lambda: [Table("Shares", "Column", {"RUN%": "5% of it"}, "All are in %.")]
    assert parser.format_help().endswith("Shares:\n  All are in %.\n\n  RUN%  5% of it\n")


def test_only_backticks_are_markup():
    table = Table("", "Key", {"a|b*": "one_two <c> `[d]_*|` [e]*"})
    row = blocks.as_grid(table).splitlines()[-1]
    assert row == r"| `a\|b*` | One\_two \<c> `[d]_*\|` \[e]\* |"


def test_an_option_without_help_is_refused():
    parser = argparse.ArgumentParser(prog="p")
    parser.add_subparsers().add_parser("run", help="run it").add_argument("--fast")
    with pytest.raises(ValueError, match="p run: --fast FAST has no help"):
        list(commands.describe(parser, 2))


def test_the_defaults_are_those_of_the_installed_file_and_of_xen():
    data = re.sub(rb"(?m)^#(?=[a-z\[])", b"", (TOOLS / "system/xenio.conf").read_bytes())
    shown = {e.key: e.value for e in file.parse(data, "f").settings if e.kind == file.HOST}
    assert shown == {key: default for key, (default, _) in settings.ABOUT.items()}
    source = scheduler_source.read("params.c")
    for field, key in re.findall(r'^NUMBER\((\w+), "(.+)"', source, re.MULTILINE):
        assert f".{field} = {shown[key]}," in scheduler_source.read("state.c")


def test_each_listed_metric_is_collected(tmp_path, capsys, monkeypatch):
    asked, family = [], families._family
    monkeypatch.setattr(
        families, "_family", lambda *given: asked.append(given[0]) or family(*given)
    )
    FakeHost(tmp_path, capsys).succeed("metrics")
    assert asked == list(catalogue.FAMILIES)


def test_the_packages_get_three_man_pages_with_the_releases_date():
    entry = "xenio (0.2.0) trixie\n\n -- A <a@b>  {} 12:00:00 +0000\n\n"
    sources = deb.man_sources(entry.format("Sat, 02 Jan 2027") + entry.format("Sat, 26 Dec 2026"))
    assert {name: text.decode().split()[1:4] for name, text in sources.items()} == {
        "payload/man/xenio.8.md": ["XENIO", "8", "2027-01-02"],
        "payload/man/xenio.conf.5.md": ["XENIO.CONF", "5", "2027-01-02"],
        "payload/man/xenoprof.1.md": ["XENOPROF", "1", "2027-01-02"],
    }
