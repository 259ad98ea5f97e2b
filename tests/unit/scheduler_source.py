"""The scheduler's source, for tests that hold the tools to the hypervisor's numbers."""

import re

from policy.simulator import POLICY


def read(name: str) -> str:
    """A file, with the policy's plain numbers in place of their names."""
    headers = (POLICY / "tuning.h").read_text() + (POLICY / "policy.h").read_text()
    numbers = dict(re.findall(r"^#define (\w+) +(\d+)$", headers, re.MULTILINE))
    return re.sub(r"\w+", lambda word: numbers.get(word[0], word[0]), (POLICY / name).read_text())
