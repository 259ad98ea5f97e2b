"""The flame graph: one HTML file with its data, style and script inside."""

import base64
import hashlib
import json
from pathlib import Path
from string import Template
from typing import Any

from xenio.text import printable

from . import report
from .analysis import Profile
from .components import COMPONENTS

PAGE = Path(__file__).with_name("page")


def _tree(profile: Profile) -> dict[str, Any]:
    root: dict[str, Any] = {"name": "all", "kind": "", "samples": profile.samples, "children": {}}
    for site, samples in profile.sites.items():
        node = root
        for kind, name in site.frames.items():
            new = {"name": name, "kind": kind, "samples": 0, "children": {}}
            node = node["children"].setdefault((kind, name), new)
            node["samples"] += samples
    return _sorted(root)


def _sorted(node: dict[str, Any]) -> dict[str, Any]:
    children = sorted(node["children"].values(), key=lambda each: (-each["samples"], each["name"]))
    return node | {"children": [_sorted(child) for child in children]}


def render(profile: Profile) -> bytes:
    data = {
        "host": printable(profile.header.host),
        "summary": report.summary(profile),
        "recorded": profile.recorded,
        "rate": profile.header.rate,
        "packets": profile.packets,
        "components": COMPONENTS,
        "root": _tree(profile),
    }
    page, style, script = (
        (PAGE / f"flame.{suffix}").read_text(encoding="utf-8") for suffix in ("html", "css", "js")
    )
    return (
        Template(page)
        .substitute(
            style=style,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            # With no <, no name can end the element that holds it.
            data=json.dumps(data, separators=(",", ":")).replace("<", r"\u003c"),
        )
        .encode()
    )
