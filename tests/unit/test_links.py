"""The pages link only to files and headings that exist, and need no path set by hand."""

import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

ROOT = Path(__file__).parents[2]
PAGES = sorted(
    str(path.relative_to(ROOT))
    for pattern in ("README.md", "CHANGELOG.md", "docs/**/*.md", "tools/**/README.md")
    for path in ROOT.glob(pattern)
)
FENCED = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)
# Inline, in a definition, and in HTML.
LINK = re.compile(r'\]\(([^)\s]+)|^\[[^\]]+\]: +(\S+)|(?:src|href)="([^"]+)"', re.MULTILINE)


def anchors(text):
    """As GitHub makes them: a heading that repeats gets -1, -2 and so on."""
    headings = re.findall(r"^#+ +(.*)", FENCED.sub("", text), re.MULTILINE)
    shown = (re.sub(r"\]\(.*?\)", "", heading).strip().lower() for heading in headings)
    slugs = Counter(re.sub(r"[^\w\- ]", "", heading).replace(" ", "-") for heading in shown)
    return {slug + f"-{n}" * bool(n) for slug, count in slugs.items() for n in range(count)}


def broken_links(page):
    prose = re.sub(r"`[^`]*`", "code", FENCED.sub("", page.read_text()))
    for link in map("".join, LINK.findall(prose)):
        url = urlsplit(link)
        target = page.parent / unquote(url.path) if url.path else page
        if url.scheme:
            continue
        if not target.exists() or (
            url.fragment and not (target.is_file() and url.fragment in anchors(target.read_text()))
        ):
            yield link


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    assert list(broken_links(ROOT / page)) == []


def test_no_page_mentions_pythonpath():
    assert [page for page in PAGES if "PYTHONPATH" in (ROOT / page).read_text()] == []


def test_a_broken_link_is_noticed(tmp_path):
    (tmp_path / "b.md").write_text("# `xenio set` [a|b]\n## Twice\n## Twice\n```\n# comment\n```\n")
    (page := tmp_path / "a.md").write_text(
        "# Top\n[a](#top) [`b`](b.md#xenio-set-ab) [c](b.md#twice-1) [d](https://example.org/)\n"
        "`[e](code.md)` [f](#nowhere) [g](b.md#comment) ![h](gone.svg)\n[i]: lost.md\n"
    )
    assert list(broken_links(page)) == ["#nowhere", "b.md#comment", "gone.svg", "lost.md"]
