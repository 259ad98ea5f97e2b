"""Reading chains from what `nft --json list ruleset` prints."""

import json
from collections import defaultdict
from typing import Any

from .. import XenioError
from .rules import ACCEPT, DROP, GOTO, JUMP, RETURN, Hook, Interface, Rule

VERDICTS = {"accept": ACCEPT, "drop": DROP, "reject": DROP, "return": RETURN}
ALWAYS = ("counter", "log", "mangle", "flow", "notrack", "set")  # statements that match anything
STATE = {"ct": {"key": "state"}}
BRIDGES = [{"meta": {"key": key}} for key in ("ibrname", "obrname")]
DEVICES = [{"meta": {"key": key}} for key in ("iif", "oif", "iifname", "oifname")]


def _members(value: Any) -> list[Any]:
    value = value.get("set", value) if isinstance(value, dict) else value
    return value if isinstance(value, list) else [value]


def _match(rule: Rule, match: Any, family: str) -> None:
    # Under br_netfilter, IP's chains see the bridge as both interfaces. The bridge's see its ports.
    keys = BRIDGES if family == "bridge" else DEVICES
    values, among = _members(match["right"]), match["op"] != "!="
    literal = all(isinstance(value, str) and not value.startswith("@") for value in values)
    if not literal or match["op"] not in ("==", "!=", "in"):
        rule.conditional = True
    elif match["left"] == STATE:
        rule.require_state(values, among)
    elif match["left"] in keys:
        inward = match["left"]["meta"]["key"].startswith("i")
        rule.interfaces.append(Interface(inward, values, among))
    else:
        rule.ports += values * (among and match["left"] in DEVICES)
        rule.conditional = True


def _rule(statements: list[Any], family: str) -> Rule:
    rule = Rule()
    for kind, body in (item for statement in statements for item in statement.items()):
        if kind == "match":
            _match(rule, body, family)
        elif kind in VERDICTS:
            rule.verdict = VERDICTS[kind]
        elif kind in (JUMP, GOTO):
            rule.verdict, rule.target = kind, body["target"]
        elif kind in ("vmap", "queue"):
            rule.verdict, rule.conditional, rule.acts = ACCEPT, True, True
            if kind == "vmap" and body["key"] == STATE and isinstance(body["data"], dict):
                rule.require_state((str(key) for key, _ in _members(body["data"])), among=True)
        elif kind not in ALWAYS:
            rule.conditional = True
            rule.physdev |= kind == "xt" and (body or {}).get("name") == "physdev"
    rule.acts |= not rule.verdict
    return rule


def _is_dormant(table: Any) -> bool:
    flags = table.get("flags", [])
    # nft 1.0.6 prints some other string in place of a lone flag. This is the one that users set.
    return "dormant" in flags if isinstance(flags, list) else flags not in ("owner", "persist")


def _hooks(items: list[Any], dormant: bool) -> list[Hook]:
    def of_kind(kind: str) -> list[Any]:
        return [item[kind] for item in items if kind in item]

    asleep = [(each["family"], each["name"]) for each in of_kind("table") if _is_dormant(each)]
    tables: dict[tuple[str, str], dict[str, list[Rule]]] = defaultdict(dict)
    for rule in of_kind("rule"):
        chain = tables[rule["family"], rule["table"]].setdefault(rule["chain"], [])
        chain.append(_rule(rule["expr"], rule["family"]))
    return [
        Hook("nft", *table, chain["name"], chain["hook"], chain["policy"], tables[table])
        for chain in of_kind("chain")
        if "hook" in chain and ((table := (chain["family"], chain["table"])) in asleep) == dormant
    ]


def parse(listing: str, dormant: bool = False) -> list[Hook]:
    """Those of the tables that are in force, or else of the dormant ones."""
    try:
        return _hooks(json.loads(listing)["nftables"], dormant)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise XenioError(f"nft's listing is not as expected: {error!r}") from error
