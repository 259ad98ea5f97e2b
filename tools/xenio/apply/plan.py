"""What to write, given what the file says and what it has set before.

The file claims a target when it first sets it. A claimed target is left alone until its line
changes, so that `xenio set` and `xenio ab` have the last word. When the line goes, or the name that
it went by, the target goes back, unless something else has set it since.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ..sysfs import BYPASS
from .header import BRIDGE, DOMAIN
from .memory import Claim
from .targets import NEW_BRIDGES, Target


class Step(NamedTuple):
    target: Target
    value: str
    claim: Claim | None
    line: int | None
    """None where a line has gone."""


def _step(target: Target, claim: Claim | None, normal: str | None, again: bool) -> Step | None:
    """`normal` is what it goes back to, if not to what it had before."""
    if setting := target.setting:
        if claim and claim.value == setting.value and not again:
            return None
        before = claim.before if claim else target.value
        return Step(target, setting.value, Claim(setting.value, before), setting.line)
    if not claim:
        return None
    back = (normal or claim.before) if target.value == claim.value else target.value
    return Step(target, back, None, None)


def _follow(bridge: Target, own: Step | None, default: Step) -> Step | None:
    """A bridge with no section, when the default is set or goes back."""
    if default.claim or (not own and bridge.value == default.target.value):
        return Step(bridge, default.value, None, default.line)
    return own


def steps(targets: list[Target], claims: dict[str, Claim], again: bool) -> Iterator[Step]:
    """With `again`, every line is written, whatever has been set since."""
    normal, default = {DOMAIN: "default"}, None
    for target in targets:
        step = _step(target, claims.get(target.id), normal.get(target.kind), again)
        if target.kind == NEW_BRIDGES:
            normal[BRIDGE], default = step.value if step else target.value, step
        elif target.kind == BRIDGE and default and not target.setting:
            step = _follow(target, step, default)
        if step:
            yield step


def surviving(targets: list[Target], claims: dict[str, Claim]) -> dict[str, Claim]:
    """A bridge can be missed while it is being renamed, so no bypass is ever forgotten."""
    present = {target.id for target in targets}
    return {id: claim for id, claim in claims.items() if id in present or claim.value == BYPASS}
