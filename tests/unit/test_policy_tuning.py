"""The scheduler has few tuning numbers, and says what each is for."""

import re

from policy.simulator import POLICY


def test_there_are_at_most_twenty_each_with_a_unit_and_a_reason_and_each_in_use():
    tuning = (POLICY / "tuning.h").read_text()
    names = re.findall(r"^#define (\w+) +\S", tuning, re.MULTILINE)
    explained = re.findall(r"^/\* [^:\n]+: .+ \*/\n#define (\w+) +\d+$", tuning, re.MULTILINE)
    code = "".join(path.read_text() for path in POLICY.glob("*.[ch]") if path.name != "tuning.h")
    assert 0 < len(names) <= 20 and explained == names
    assert [name for name in names if not re.search(rf"\b{name}\b", code)] == []
