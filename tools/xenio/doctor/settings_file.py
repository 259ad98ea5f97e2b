"""The settings file: whether it parses, is in force, and names what it means to."""

from collections.abc import Iterator

from .. import XenioError
from ..advice import Fix, listed
from ..apply import file, plan
from ..apply.header import BRIDGE
from ..apply.memory import Memory
from ..apply.names import Sections
from ..apply.targets import survey
from .finding import NOTE, PROBLEM, Facts, Finding


def switched_off(facts: Facts) -> tuple[set[str], set[str]]:
    """The host's keys, and the bridges, that the file switches off."""
    try:
        settings = file.read(facts.host).settings
    except XenioError:
        return set(), set()
    keys = {each.key for each in settings if (each.kind, each.value) == (file.HOST, "off")}
    sections = Sections(settings, BRIDGE, facts.bridges)
    named = {name: sections.find(name, "bridge") for name in facts.bridges}
    return keys, {
        name for name, own in named.items() if (own.value == "off" if own else "bridge" in keys)
    }


def check(facts: Facts) -> Iterator[Finding]:
    try:
        wanted = file.read(facts.host)
    except XenioError as error:
        causes = "; ".join(str(error).splitlines())
        yield Finding("bad-settings", PROBLEM, f"{causes}. The next boot will apply none of it.")
        return
    if not facts.on_xenio:
        return
    memory, found = Memory.load(facts.host), survey(facts.host, wanted.settings)
    steps = plan.steps(found.targets, memory.claims, again=False)
    behind = [step.target.what for step in steps if step.value != step.target.value]
    if behind or wanted.meaning() != memory.file.meaning():
        where = f" for {listed(behind)}" if behind else ""
        yield Finding(
            "settings-unapplied",
            NOTE,
            f"{wanted.path} is not in force{where}. It has been edited since it was applied, or a "
            "setting was refused, or xenio.service is not running.",
            (Fix("xenio apply"),),
        )
    for doubt in found.doubts:
        yield Finding("settings-name", NOTE, f"{wanted.path}: {doubt}.")
