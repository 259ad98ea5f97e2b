"""The hypervisor's kept page walks, compiled for user space, under a guest that changes all."""

import re
import subprocess
from pathlib import Path

import pytest

HARNESS = Path(__file__).parent / "walks"
XEN = Path(__file__).parents[2] / "xen"


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    work = tmp_path_factory.mktemp("walks")
    source, program = work / "xenio/walks.c", work / "guest"
    text = (XEN / "arch/x86/xenio/walks.c").read_text()
    for name in ("xen/types.h", "mm/mm-locks.h", *re.findall(r"#include <(.*)>", text), source):
        if name != "xen/xenio/walks.h":
            (work / name).parent.mkdir(exist_ok=True, parents=True)
            (work / name).touch()
    source.write_text(text)
    flags = "-O1 -Wall -Wno-unused-variable -Werror -fsanitize=undefined -fno-sanitize-recover"
    includes = ["-include", HARNESS / "emulation.h", "-I", work, "-I", XEN / "include"]
    command = ["gcc", *flags.split(), *includes, source, HARNESS / "guest.c", "-o", program]
    subprocess.run(command, check=True)

    def run(seed, switch):
        done = subprocess.run([program, str(seed), switch], capture_output=True, check=False)
        assert done.returncode == 0, done.stderr
        return [int(word) for word in done.stdout.split()]

    return run


@pytest.mark.parametrize("seed", range(5))
def test_each_copy_goes_where_a_new_walk_would_take_it(guest, seed):
    copies, saved = guest(seed, "on")
    assert copies > saved > 10_000


def test_switched_off_it_copies_nothing(guest):
    assert guest(0, "off") == [0, 0]
