"""The completions, typed at an interactive bash, with stand-ins for xenstore and ip."""

import os
import shutil
import subprocess

import pytest

from command_lines import OPTIONS, PROGRAMS, TOOLS
from xenio import doctor, hypervisor, settings

TAB, INSERT_ALL, LINE_START = "\t", "\x1b*", "\x01"
PLAIN = {0: "Domain-0", 1: "web", 2: "web-2.example"}
AWKWARD = [
    "$(touch ran)", "`touch ran`", "a;touch ran", "x'$(touch ran)'", "a[$(touch ran)]",
    "two words", "two\nlines", "*", "{a,b}", "~root", "!!", "--help", "a=b", "\x1b[2J", "é",
    "1", "",
]  # fmt: skip
STAND_INS = {
    "xenstore-list": 'ls "$HOME$1"',
    "xenstore-read": 'cat "$HOME$1"',
    "ip": '[ "$*" = "-brief link show type bridge" ] && cat "$HOME/bridges"',
}


class Shell:
    def __init__(self, home):
        self.home, self.directory = home, home / "work"
        for name in "work", "bin", "completions":
            (home / name).mkdir()
        for program in PROGRAMS:
            shutil.copy(TOOLS / "system/completion" / program, home / "completions")
        for name, script in STAND_INS.items():
            (home / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
            (home / "bin" / name).chmod(0o755)
        (self.directory / "a profile.data").touch()
        self.add_domains(PLAIN)

    def add_domains(self, names):
        for domid, name in names.items():
            (domain := self.home / f"local/domain/{domid}").mkdir(parents=True)
            (domain / "name").write_text(f"{name}\n")

    def type(self, keys, first=":"):
        """The arguments that the command would get, had Enter followed these keys."""
        script = f". ~/completions/{keys.split()[0]}; {first}\n{keys}{LINE_START}printf '%s\\0' \n"
        result = subprocess.run(
            ["bash", "--norc", "-i"],
            input=script,
            env={
                "HOME": self.home,
                "PATH": f"{self.home}/bin:{os.defpath}",
                "INPUTRC": os.devnull,
                "TERM": "dumb",
                "LC_ALL": "C.UTF-8",
                "PS1": "",
            },
            cwd=self.directory,
            start_new_session=True,
            capture_output=True,
            encoding="utf-8",
            timeout=60,
            check=True,
        )
        assert "bash: " not in result.stderr.partition("completions/")[2]
        return result.stdout.split("\0")[:-1]

    def offers(self, line):
        """All that could take the place of the last word, which may be empty."""
        return set(self.type(line + INSERT_ALL)[len(line.split(" ")) - 1 :])

    def values(self, line):
        """The same after an =, which bash does not repeat."""
        return {word.rpartition("=")[2] for word in self.offers(line)} - {""}


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path)


@pytest.mark.parametrize("program", PROGRAMS)
def test_subcommands(shell, program):
    assert shell.offers(f"{program} ") == {*PROGRAMS[program], "--help"}


@pytest.mark.parametrize(("program", "name"), OPTIONS)
def test_options_and_their_arguments(shell, program, name):
    options = OPTIONS[program, name]
    assert shell.offers(f"{program} {name} -") - {"--"} == {*options, "--help"}
    anything = shell.offers(f"{program} {name} ")
    for option, action in options.items():
        after = shell.offers(f"{program} {name} {option} ")
        if action.choices:
            assert after == set(action.choices)
        elif action.metavar == "FILE":
            assert after == {"a profile.data"}
        elif action.nargs == 0:
            assert after == anything
        else:
            assert not after & anything, option


def test_keys_and_values(shell):
    assert shell.offers("xenio set ") == {f"{key}=" for key in settings.KEYS}
    for key, values in settings.KEYS.items():
        assert shell.values(f"xenio set steer=on {key}=") == set(values or ())


@pytest.mark.parametrize("domain", ["--domain web", "--domain=web"])
def test_a_domain_has_keys_and_values_of_its_own(shell, domain):
    assert shell.offers(f"xenio set {domain} ") == {f"{k}=" for k in hypervisor.DOMAIN_SETTINGS}
    assert shell.values(f"xenio set {domain} steal=") == set(hypervisor.DOMAIN_VALUES)


def test_findings_and_features(shell):
    assert shell.offers("xenio doctor --ignore ") == set(doctor.IDS)
    assert shell.offers("xenio ab --features ") == set(settings.FEATURES)


@pytest.mark.parametrize(
    ("keys", "line"),
    [
        ("xenio se\tnetb\tof\t--j", "xenio set netback=off --j"),
        ("xenio  set   --domain=Do\tst\td\t", "xenio set --domain=Domain-0 steal=default"),
        ("xenio doctor --ignore old-xen,pr\t", "xenio doctor --ignore old-xen,promiscuous"),
        ("xenio ab --features=steal,n\t", "xenio ab --features=steal,netback"),
        ("xenio do --json" + "\x02" * 7 + "\t", "xenio doctor --json"),
        ("xenio ap\t--c\ta\t", "xenio apply --check a profile.data"),
        ("xenio nonsense --j\t", "xenio nonsense --j"),
        ("xenoprof report --by=c\t", "xenoprof report --by=component"),
        ("xenoprof diff a\t", "xenoprof diff a profile.data"),
        ("xenoprof record --symbols web-\ta\t",
         "xenoprof record --symbols web-2.example=a profile.data"),
    ],
)  # fmt: skip
def test_tab_finishes_a_word(shell, keys, line):
    assert " ".join(shell.type(keys)) == line


def test_xenoprof_has_its_own_names_for_the_host(shell):
    assert shell.offers("xenoprof record --domain ") == {"web", "web-2.example"}
    assert shell.offers("xenoprof report --domain ") == {"xen", "dom0", "web", "web-2.example"}


def test_an_awkward_domain_is_offered_by_id_and_its_name_never_runs(shell):
    awkward = dict(enumerate(AWKWARD, 10))
    shell.add_domains(awkward)
    assert shell.offers("xenio trace --domain ") == {*PLAIN.values(), *map(str, awkward)}
    assert not (shell.directory / "ran").exists()


def test_an_awkward_bridge_is_left_out(shell):
    (shell.home / "bridges").write_text("xenbr0  UP  <UP>\n$(>ran)  UP  <UP>\nbr-1  DOWN  <>\n")
    assert shell.offers("xenio set --bridge ") == {"xenbr0", "br-1"}
    assert not (shell.directory / "ran").exists()


def test_without_xen_no_domain_is_offered(shell):
    assert shell.type(f"xenio set --domain {TAB}", first="PATH=") == ["xenio", "set", "--domain"]


@pytest.mark.parametrize("start", ["xenio ab --pairs=3", "xenio trace", "xenoprof record"])
def test_a_command_follows_two_dashes(shell, start):
    words = shell.type(f"{start} -- xenstore-l{TAB}--domain a{TAB}")
    assert words[-3:] == ["xenstore-list", "--domain", "a profile.data"]


def test_bash_completion_is_given_the_command_if_it_is_loaded(shell):
    helper = '_command_offset() { COMPREPLY=("for-${COMP_WORDS[$1]}"); }'
    assert shell.type(f"xenio ab --pairs=3 -- ssh {TAB}", first=helper)[-1] == "for-ssh"
