"""From a change in a source tree to a path that is off, and back. All the C here is ours."""

import subprocess

import pytest

from xenio import built_off
from xenio.table import parse_table
from xenio_build import fingerprints, review
from xenio_build.steps import BuildError
from xenio_fingerprint import __main__ as dkms
from xenio_fingerprint import verdict
from xenio_fingerprint.ledger import outermost

FILE = "net/bridge/post.c"
LIST = f"""
[by-air]
{FILE} weigh  # a comment
{FILE} insure?
[by-air by-sea]
{FILE} stamp
[-]
{FILE} open_shop
"""
SOURCE = """\
int weigh(struct parcel *p)
{
	tare(p);
	/* In grams. */
	return p->weight;
}
void stamp(void) { ink(); }
void open_shop(void) { }
"""
CHECKED = SOURCE.replace("\ttare(p);", "\tif (p->ticks)\n\t\treturn -1;\n\ttare(p);")


class Checkout:
    def __init__(self, home, capsys):
        self.home, self.capsys, self.tree = home, capsys, home / "linux-1"
        self.list, self.hashes = home / "post.list", home / "post.hashes"
        (self.tree / FILE).parent.mkdir(parents=True)
        self.list.write_text(LIST)
        self.hashes.touch()
        self.upstream(SOURCE)
        assert self.review("--record", "weigh", "stamp")[0] == 0

    def upstream(self, text):
        (self.tree / FILE).write_text(text)

    def review(self, *arguments):
        return review.main(["--linux", str(self.tree), *arguments]), self.capsys.readouterr().out

    def built(self):
        """The paths that a compiler finds on, and the table that it would put in a module."""
        assert dkms.main(["header", str(self.list), str(self.tree)]) == 0
        header, self.warnings = self.capsys.readouterr()
        program = f"{header}\nXENIO_BUILT_BY_AIR XENIO_BUILT_BY_SEA XENIO_BUILT_OFF"
        air, sea, *rows = subprocess.check_output(["cpp", "-P"], input=program, text=True).split()
        table = "".join(row.strip('"') for row in rows).encode().decode("unicode_escape")
        on = [path for path, value in (("by-air", air), ("by-sea", sea)) if int(value)]
        return on, built_off.causes(parse_table(table, built_off.COLUMNS))


@pytest.fixture
def checkout(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(fingerprints, "HOME", tmp_path)
    monkeypatch.setattr(fingerprints, "LINUX", ["post"])
    return Checkout(tmp_path, capsys)


def test_layout_and_unlisted_code_turn_nothing_off(checkout):
    checkout.upstream(SOURCE.replace("grams", "kilos").replace("\n", " ").replace("{ }", "{ a; }"))
    assert (checkout.built(), checkout.warnings) == ((["by-air", "by-sea"], {}), "")
    assert checkout.review() == (0, "Nothing differs in linux-1.\n")


def test_a_new_check_turns_off_its_own_path_alone(checkout):
    checkout.upstream(CHECKED)
    cause = f"weigh in {FILE} has changed"
    assert checkout.built() == (["by-sea"], {"by-air": cause})
    assert checkout.warnings == f"xenio: warning: by-air is built off: {cause}\n"


def test_make_says_so_once(checkout):
    checkout.upstream(CHECKED)
    for _ in range(2):
        assert b"BY_AIR 0" in fingerprints.header("post", checkout.tree, str(checkout.tree))
    assert checkout.capsys.readouterr().err.count("by-air is built off: weigh in") == 1


@pytest.mark.parametrize(
    ("source", "state"),
    [
        (SOURCE.replace("stamp", "frank"), "is missing"),
        (SOURCE.replace("ink(); }", "ink();"), "cannot be parsed"),
    ],
)
def test_what_cannot_be_found_counts_as_changed_and_cannot_be_recorded(checkout, source, state):
    checkout.upstream(source)
    cause = f"stamp in {FILE} {state}"
    assert checkout.built() == ([], {"by-air": cause, "by-sea": cause})
    with pytest.raises(BuildError, match=f"{cause}, so nothing is recorded"):
        checkout.review("--record", "stamp")


def test_a_file_that_has_gone_turns_its_paths_off(checkout):
    (checkout.tree / FILE).unlink()
    assert checkout.built()[0] == []


def test_an_optional_function_counts_where_it_exists(checkout):
    checkout.upstream(SOURCE + "void insure(void) { }")
    assert checkout.built() == (["by-sea"], {"by-air": f"insure in {FILE} has no fingerprint"})


def test_the_changed_statements_are_marked(checkout):
    checkout.upstream(CHECKED.replace("\treturn p->weight;\n", ""))
    status, out = checkout.review()
    assert status == 1 and out.endswith("  --record weigh\n")
    assert out.splitlines()[:10] == [
        f"linux-1: weigh in {FILE} has changed, which turns off by-air.",
        "Against linux-1, + marks what is new or changed, and - what has gone:",
        "      1  int weigh(struct parcel *p)",
        "      2  {",
        "+     3          if (p->ticks)",
        "+     4                  return -1;",
        "      5          tare(p);",
        "      6          /* In grams. */",
        "-        (1 statement)",
        "      7  }",
    ]


def test_recording_accepts_only_what_is_named_and_keeps_earlier_versions(checkout):
    checkout.upstream(CHECKED.replace("ink", "wax"))
    assert "if (p->ticks)" in checkout.review("--record", "weigh")[1]
    assert set(checkout.built()[1].values()) == {f"stamp in {FILE} has changed"}
    for source in (CHECKED, SOURCE):
        checkout.upstream(source)
        assert checkout.built() == (["by-air", "by-sea"], {})
    assert not any(word in checkout.hashes.read_text() for word in ("parcel", "ticks", "tare"))


def test_a_long_report_is_cut_short_but_the_warning_is_not(checkout):
    checkout.list.write_text(LIST + "[by-sea]\n" + "".join(f"{FILE} f{n}\n" for n in range(20)))
    assert checkout.built()[1]["by-sea"].count("is missing") == verdict.MAX_REPORTED
    assert checkout.warnings.count("is missing") == 20


def test_the_command_refuses_bad_arguments(checkout):
    with pytest.raises(SystemExit):
        checkout.review("--record")
    assert "needs the name" in checkout.capsys.readouterr().err
    with pytest.raises(BuildError, match="names wiegh"):
        checkout.review("wiegh")
    with pytest.raises(BuildError, match="is not a Xen tree"):
        checkout.review("--xen", str(checkout.tree))


@pytest.mark.parametrize(
    ("file", "text", "error"),
    [
        ("list", f"{FILE} weigh", "post.list:1: no [PATH...] comes before weigh"),
        ("list", f"[a]\n{FILE} weigh()", "post.list:2: expected [PATH...] or FILE NAME"),
        ("list", "[a]\n../post.c weigh", "post.list:2: expected"),
        ("list", "[a]", "lists nothing for a"),
        ("hashes", "<<<<<<< ours", "post.hashes:1: expected FILE NAME SOURCE HASH"),
    ],
)
def test_a_bad_line_stops_the_build(checkout, file, text, error):
    getattr(checkout, file).write_text(text)
    assert dkms.main(["header", str(checkout.list), str(checkout.tree)]) == 1
    out, err = checkout.capsys.readouterr()
    assert not out and error in err


def test_which_directories_are_unpacked(checkout):
    assert dkms.main(["directories", str(checkout.list)]) == 0
    assert checkout.capsys.readouterr().out == "net/bridge\n"
    assert outermost({"a/b", "a/b/c", "a/bc"}) == ["a/b", "a/bc"]


def test_the_xenio_command_knows_every_path_and_state():
    ledgers = map(fingerprints.ledger, [*fingerprints.LINUX, fingerprints.XEN])
    listed = {path for ledger in ledgers for path in ledger.paths}
    assert listed == {path for paths in built_off.PATHS.values() for path in paths}
    assert built_off.STATES == verdict.STATES
