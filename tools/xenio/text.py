"""Text for people. Names of guests and devices may hold anything, so they are made harmless."""

import os
import shlex


def spell(character: str) -> str:
    if "\udc80" <= character <= "\udcff":  # how Python carries a byte that is not UTF-8
        return f"\\x{ord(character) & 0xFF:02x}"
    return ascii(character)[1:-1]


def printable(text: str) -> str:
    """Spell out whatever a terminal would obey, hide or fail to encode."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else spell(each) for each in text)


def _quote(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    spelled = (chr(b) if bytes([b]).isalnum() else f"\\x{b:02x}" for b in os.fsencode(word))
    return f"$'{''.join(spelled)}'"


def shell(*words: object) -> str:
    """A printable line that bash reads as exactly these words."""
    return " ".join(_quote(str(word)) for word in words)


def amount(value: float | None) -> str:
    """In at most five characters, with SI's prefixes."""
    if value is None:
        return "-"
    for prefix in ("", *"kMGTPE"):
        if value < 999.5:
            return f"{value:.{int(0 < value < 99.95 and (value < 9.95 or bool(prefix)))}f}{prefix}"
        value /= 1000
    return "many"


def bits(bytes_a_second: float) -> str:
    number = amount(8 * bytes_a_second)
    digits = number.rstrip("kMGTPE")
    return f"{digits} {number.removeprefix(digits)}b/s"
