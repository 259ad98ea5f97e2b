"""A section's header: what it is for, and the names, patterns and UUIDs that it lists."""

import re
from contextlib import suppress
from typing import NamedTuple
from uuid import UUID

from .. import XenioError

DOMAIN, BRIDGE = "domain", "bridge"
NAME, PATTERN, IDENTITY, UNUSABLE = "name", "pattern", "identity", "unusable"
DOM0 = "Domain-0"
DOM0_UUID = str(UUID(int=0))  # as `xl list -v` and libvirt show it
DOM0_ALIAS = re.compile("0+|dom(ain)?[ _]?0|dom-0", re.IGNORECASE)
MAX_BRIDGE_NAME = 15
# Unless it is quoted, a name has no quotes in it, and brackets only as a shell's pattern has them.
# Either way it may have a #.
QUOTED = r""" "[^"]++" | '[^']++' """
BRACKETS = r"\[ (?: [^][] | \[ [^][]*+ \] )*+ \]"
BARE = rf"""(?: [^][,'"\u2018-\u201f] | {BRACKETS} )++"""
ITEM = re.compile(rf"{QUOTED} | {BARE}", re.VERBOSE)
ITEMS = re.compile(
    rf"(?: \s*+ (?: {ITEM.pattern} )? \s*+ , )*+ \s*+ (?: {ITEM.pattern} )?", re.VERBOSE
)
TITLE = rf"\s*+ (?ai: {DOMAIN} | {BRIDGE} ) \s++ (?!\]) {ITEMS.pattern} \s*+"


class Selector(NamedTuple):
    form: str
    text: str
    """As written, without its quotes."""
    meaning: str = ""
    """An identity's UUID, or why it is unusable."""


def _quoted(text: str) -> str | None:
    return text[1:-1] if re.fullmatch(QUOTED, text, re.VERBOSE) else None


def literal(names: str) -> str:
    """All of a header's names, read as one."""
    return _quoted(names) or names


def _domain(text: str) -> Selector | None:
    if DOM0_ALIAS.fullmatch(text):
        return Selector(IDENTITY, text, DOM0_UUID)
    with suppress(ValueError):
        return Selector(IDENTITY, text, str(UUID(text)))
    if text.isascii() and text.isdigit():
        why = f'a guest\'s id changes, so give its name; if that is {text}, write "{text}"'
        return Selector(UNUSABLE, text, why)
    return None


def _selector(kind: str, item: str) -> Selector:
    text = literal(item)
    if text == item and "[" in text:
        return Selector(UNUSABLE, text, "the only wildcards are * and ?; quote a name with a [")
    if kind == BRIDGE and (len(text.encode()) > MAX_BRIDGE_NAME or re.search(r"[\s/:]", text)):
        hint = "; put commas between names" * (len(text.split()) > 1)
        return Selector(UNUSABLE, text, f"Linux allows no bridge to be named {text!r}{hint}")
    if text != item:
        return Selector(NAME, text)
    if kind == DOMAIN and (special := _domain(text)):
        return special
    return Selector(PATTERN if re.search("[*?]", text) else NAME, text)


def selectors(kind: str, names: str) -> list[Selector]:
    """What the names mean, unless something is really called all that."""
    if names.isdigit():  # it had quotes, or parse() would have taken it for an id
        return [Selector(NAME, names)]
    items = list(filter(None, map(str.strip, ITEM.findall(names))))
    # A comma may be within the braces, so no item can be trusted. A UUID may be written in them.
    if any(re.search("[{}]", item) and not (_quoted(item) or _domain(item)) for item in items):
        return [Selector(UNUSABLE, names, "braces are not expanded, so list each name in full")]
    found = [_selector(kind, item) for item in items]
    return found or [Selector(UNUSABLE, names, "it lists no name")]


def parse(title: str) -> tuple[str, str]:
    """The kind and the names of a TITLE. A lone name keeps its quotes only if it needs them."""
    kind, names = title.split(maxsplit=1)
    kind = kind.lower()
    if kind == DOMAIN and names.isdigit() and (only := _domain(names)):
        if only.form == UNUSABLE:
            raise XenioError(only.meaning)
        return kind, DOM0
    bare = literal(names)
    plain = ITEMS.fullmatch(bare) and selectors(kind, bare) == selectors(kind, names)
    return kind, bare if plain else names
