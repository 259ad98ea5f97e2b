"""The manual's pages, for tests that run what they show."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(page: str | Path, language: str) -> list[str]:
    """What each of a page's code blocks in `language` holds, in order.

    `page` is a name in docs/, such as "install.md", or an absolute path.
    """
    text = (DOCS / page).read_text(encoding="utf-8")
    found = [body for label, body in FENCED.findall(text) if label == language]
    if not found:
        raise LookupError(f"{page} has no {language} block")
    return found
