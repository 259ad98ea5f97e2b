"""The syntax that the settings file, machine files and xenoprof's components share.

configparser would misread them: to it an indented line continues the last value, and a comment
needs a space before it. Nor does it keep a key's line number, or each value of a repeated key.
"""

import os
import re
from abc import ABC, abstractmethod

from . import XenioError
from .text import printable

MAX_BYTES = 1 << 20


class OtherFormat(XenioError):
    """The rest of such a file would only give false errors."""


class Parser(ABC):
    """A kind of file gives its lines their meaning, and raises XenioError for one that has none."""

    COMMENT = "[#;]"
    DELIMITER = "="
    TITLE = r"\s*+ [^][#]+"
    """What a header has between its brackets, as a verbose pattern."""
    HEADER, PAIR = "[SECTION]", "KEY = VALUE"
    """What a malformed line is told to be."""
    MAX_LINE = MAX_BYTES
    MAX_ERRORS = 1
    FAILURE: type[Exception] = XenioError

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.fspath(path)
        self._header = re.compile(rf"\[ ({self.TITLE}) \] \s*+ (?: {self.COMMENT}.* )?", re.VERBOSE)
        # Below a bad header there is no telling which keys are right.
        self._lost = False

    @abstractmethod
    def header(self, title: str, line: int) -> None: ...

    @abstractmethod
    def pair(self, key: str, value: str, line: int) -> None:
        """The key is in lower case, and the value has lost its quotes."""

    def at(self, line: int, cause: object) -> str:
        return printable(f"{self.path}: line {line}: {cause}")

    def read(self) -> None:
        try:
            with open(self.path, "rb") as file:
                data = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise self.FAILURE(f"cannot read {printable(self.path)}: {error.strerror}") from error
        self.parse(data)

    def parse(self, data: bytes) -> None:
        """The error has a line for each bad line."""
        if b"\0" in data or len(data) > MAX_BYTES:
            raise self.FAILURE(f"{printable(self.path)}: expected at most 1 MiB of text, in UTF-8")
        # A comment may be in any encoding. Files that were joined have a BOM in the middle.
        text = data.decode(errors="replace").replace("\ufeff", "")
        errors = []
        for number, line in enumerate(re.split(r"\r*\n|\r", text), start=1):
            try:
                self._take(line.strip(), number)
            except XenioError as error:
                errors.append(self.at(number, error))
                if isinstance(error, OtherFormat) or len(errors) == self.MAX_ERRORS:
                    break
        if errors:
            raise self.FAILURE("\n".join(errors))

    def _take(self, line: str, number: int) -> None:
        if not (code := re.split(self.COMMENT, line, maxsplit=1)[0]):
            return
        if len(line) > self.MAX_LINE:
            raise XenioError(f"it has more than {self.MAX_LINE} characters")
        if line.startswith("["):
            self._lost = True
            if not (found := self._header.fullmatch(line)):
                raise XenioError(f"expected {self.HEADER}, not {line!r}")
            self.header(_decoded(found[1]).strip(), number)
            self._lost = False
            return
        key, delimiter, value = map(str.strip, _decoded(code).partition(self.DELIMITER))
        if not (key and delimiter):
            raise XenioError(f"expected {self.PAIR}, not {code.strip()!r}")
        if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
            value = value[1:-1].strip()
        if not self._lost:
            self.pair(key.lower(), value, number)


def _decoded(text: str) -> str:
    if "\N{REPLACEMENT CHARACTER}" in text:
        raise XenioError("this is not in UTF-8; save the file as that")
    return text
