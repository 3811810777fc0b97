#!/usr/bin/env python3
"""Checks that every relative link in the project's Markdown leads to a file, and to a heading in it."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def prose(page: Path) -> str:
    """The page without its blocks of code."""
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page: Path) -> set[str]:
    """The anchors of its headings, as GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_dead(page: Path, link: str) -> bool:
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return not target.exists() or (anchor != "" and anchor not in anchors(target))


def main() -> int:
    status = 0
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]):
        outside_code = re.sub(r"`[^`\n]*`", "", prose(page))
        for link in re.findall(r"\]\(([^)\s]+)\)", outside_code):
            if "://" not in link and is_dead(page, link):
                print(f"{page.relative_to(ROOT)}: `{link}` leads nowhere")
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
