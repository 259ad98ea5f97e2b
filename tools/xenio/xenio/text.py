"""Names of guests and devices may hold anything, so they are made harmless to show."""

import os
import shlex


def printable(text: str) -> str:
    """Spell out whatever a terminal would obey, hide or fail to encode."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _quote(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    spelled = (chr(b) if bytes([b]).isalnum() else f"\\x{b:02x}" for b in os.fsencode(word))
    return f"$'{''.join(spelled)}'"


def shell(*words: object) -> str:
    """A printable line that bash reads as exactly these words."""
    return " ".join(_quote(str(word)) for word in words)
