"""C as a sequence of statements, without its comments and white space.

This is no parser. Every token lands in exactly one statement, in order, so any change to the code
changes some statement. Where they are cut decides only how closely a change can be pointed at.
"""

import hashlib
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

HASH_DIGITS = 10
HEADS = ("if", "for", "while", "switch")
TOKEN = re.compile(
    r"""(?P<blank> [^\S\n]+ | //[^\n]* | /\*.*?(?:\*/|\Z) )
    | (?:u8|[LuU])? (?: "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' )
    | \.?\d (?:[eEpP][+-]|[\w.])* | [\w$]+
    | \.\.\. | <<= | >>= | -> | \+\+ | -- | << | >> | && | \|\| | \#\# | [-+*/%&|^<>=!]= | .""",
    re.VERBOSE | re.DOTALL,
)


class Token(NamedTuple):
    text: str
    line: int


class Statement(NamedTuple):
    """Or a label, a brace, the head of a block, or a line for the preprocessor."""

    words: tuple[str, ...]
    lines: range

    @classmethod
    def of(cls, tokens: Sequence[Token]) -> "Statement":
        return cls(tuple(each.text for each in tokens), range(tokens[0].line, tokens[-1].line + 1))

    @property
    def directive(self) -> str | None:
        return "".join(self.words[1:2]) if self.words[0] == "#" else None

    @property
    def hash(self) -> str:
        # No token holds a newline.
        text = "\n".join(self.words).encode(errors="surrogateescape")
        return hashlib.sha256(text).hexdigest()[:HASH_DIGITS]


def _lines(source: str) -> Iterator[list[Token]]:
    """The tokens of each line that has some, with lines joined as the compiler joins them."""
    pieces = re.split(r"\\[^\S\n]*\n", source)
    text = "".join(pieces)
    splices = list(accumulate(map(len, pieces[:-1])))
    breaks = sorted(splices + [found.end() for found in re.finditer("\n", text)])
    tokens: list[Token] = []
    end = 0
    for found in TOKEN.finditer(text):
        word = found[0]
        if word == "\n":
            if tokens:
                yield tokens
            tokens = []
        elif not found["blank"]:
            line = bisect_right(breaks, found.start()) + 1
            # The one place where a space has meaning: `#define A (x)` takes no argument.
            if len(tokens) == 3 and word == "(" and found.start() > end and _defines(tokens):
                tokens.append(Token(" ", line))
            tokens.append(Token(word, line))
            end = found.end()
    if tokens:
        yield tokens


def _defines(tokens: Sequence[Token]) -> bool:
    return (tokens[0].text, tokens[1].text) == ("#", "define")


def _ends_before(so_far: Sequence[Token], following: str) -> bool:
    """Call it only outside parentheses."""
    words = [each.text for each in so_far[:2]]
    last = so_far[-1].text
    if last in (";", "{", "}") or following == "}":
        return True
    if last == ":":
        return words[0] == "case" or len(so_far) == 2
    is_head = last == ")" and (words[0] in HEADS or words == ["else", "if"])
    if words == ["else"]:
        return following not in ("{", "if")
    return (is_head or words == ["do"]) and following not in ("{", ";")


def split(source: str) -> list[Statement]:
    statements: list[Statement] = []
    pending: list[Token] = []
    parentheses = 0
    # What was open at each #if. Its branches are alternatives, and may each open the same one.
    at_if: list[int] = []

    def cut() -> None:
        if pending:
            statements.append(Statement.of(pending))
            pending.clear()

    for tokens in _lines(source):
        if tokens[0].text == "#":
            cut()
            statements.append(Statement.of(tokens))
            parentheses = across_directive(statements[-1], parentheses, at_if)
            continue
        for token in tokens:
            if pending and not parentheses and _ends_before(pending, token.text):
                cut()
            pending.append(token)
            parentheses = max(0, parentheses + (token.text == "(") - (token.text == ")"))
    cut()
    return statements


def across_directive(statement: Statement, depth: int, at_if: list[int]) -> int:
    """The depth of nesting after a statement that may be #if, #else or #endif."""
    directive = statement.directive or ""
    if directive.startswith("if"):
        at_if.append(depth)
    elif directive.startswith("el") and at_if:
        return at_if[-1]
    elif directive == "endif" and at_if:
        at_if.pop()
    return depth
