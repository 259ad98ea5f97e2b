"""Names stay text, on a terminal and in a shell."""

import os
import subprocess

from hypothesis import example, given, settings
from hypothesis import strategies as st

from fake_host import AWKWARD_NAME, FakeHost
from xenio.text import printable, shell

words = st.binary(max_size=12).filter(lambda word: 0 not in word).map(os.fsdecode)


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(st.lists(words | st.text("a '\"$`\\*;\n-", max_size=6), min_size=1, max_size=6))
@example([AWKWARD_NAME, "\x01f"])
def test_bash_reads_a_printed_command_as_its_words(arguments):
    line = shell("printf", "%s\\0", *arguments)
    said = subprocess.run(["bash", "-c", line], capture_output=True, check=True).stdout
    assert line.isprintable()
    assert said.split(b"\0")[:-1] == list(map(os.fsencode, arguments))


def test_only_what_cannot_be_printed_is_spelled_out():
    assert printable("caf\xe9 [b]\x1b\n\x9b\u202e") == "caf\xe9 [b]\\x1b\\n\\x9b\\u202e"
    assert printable(os.fsdecode(b"caf\xe9")) == "caf\\xe9"


def test_status_shows_names_as_text(tmp_path, capsys):
    host = FakeHost(tmp_path, capsys)
    host.xen.names[3] = AWKWARD_NAME
    (tmp_path / "class/net/wan").rename(tmp_path / "class/net/w\x1b[H")
    (tmp_path / "class/net/br1").rename(tmp_path / "class/net/b\x07")
    host.bridges.set_mode("b\x07", "bypass")
    text = host.succeed("status")
    assert text.replace("\n", "").isprintable()
    assert text.count(printable(AWKWARD_NAME)) == 3
    assert host.status()["domains"][1]["name"] == AWKWARD_NAME
