"""The syntax that the settings file, machine files and xenoprof's components share."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xenio import XenioError, ini


class Listing(ini.Parser):
    def __init__(self, data):
        super().__init__("f")
        self.lines = []
        self.parse(data)

    def header(self, title, line):
        self.lines.append((line, title))

    def pair(self, key, value, line):
        self.lines.append((line, (key, value)))


# Few words, so that keys and sections repeat. configparser gives the last two a meaning.
words = st.sampled_from(["a", "B", "a b", "caf\xe9", "DEFAULT", "%(a)s"])
lines = st.lists(st.none() | words | st.tuples(words, words | st.sampled_from(["", "a = b:c"])))


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(lines, st.randoms(use_true_random=False))
def test_each_line_is_read_alone_whatever_its_layout(meant, random):
    def gap():
        return random.choice(["", " ", "\t", "    ", "\xa0"])

    data, expected = b"", []
    for number, each in enumerate(meant, start=1):
        parts = []
        if isinstance(each, str):
            parts = ["[", each, "]"]
            expected.append((number, each))
        elif each:
            quote = random.choice(["", '"', "'"])
            parts = [each[0], "=", f"{quote}{each[1]}{quote}"]
            expected.append((number, (each[0].lower(), each[1])))
        data += "".join(gap() + part for part in parts).encode(
            random.choice(["utf-8", "utf-8-sig"])
        )
        data += gap().encode() + random.choice([b"", b"# [a] = b", b";caf\xe9"])
        data += random.choice([b"\n", b"\r\n"])
    assert Listing(data).lines == expected


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a = 1\r\n  b\r\n", "f: line 2: expected KEY = VALUE, not 'b'"),
        (b"a # = 1", "f: line 1: expected KEY = VALUE, not 'a'"),
        (b"= 1", "f: line 1: expected KEY = VALUE, not '= 1'"),
        (b"[a] b = 1", "f: line 1: expected [SECTION], not '[a] b = 1'"),
        (b"[ ]", "f: line 1: expected [SECTION], not '[ ]'"),
        (b"\ra = caf\xe9", "f: line 2: this is not in UTF-8; save the file as that"),
        ("a = 1".encode("utf-16"), "f: expected at most 1 MiB of text, in UTF-8"),
    ],
)
def test_an_error_names_the_file_the_line_and_the_cause(data, message):
    with pytest.raises(XenioError) as caught:
        Listing(data)
    assert str(caught.value) == message
