"""Names come from guests and from files, so they are made harmless before they are shown."""


def printable(text: str) -> str:
    """Spell out whatever a terminal would obey, hide or fail to encode."""
    return text if text.isprintable() else "".join(map(_spell, text))


def _spell(character: str) -> str:
    if character.isprintable():
        return character
    if "\udc80" <= character <= "\udcff":  # how Python carries a byte that is not UTF-8
        return f"\\x{ord(character) & 0xFF:02x}"
    return character.encode("unicode_escape").decode()
