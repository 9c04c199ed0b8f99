"""The examples in the manual, for tests that run them as they stand."""

import re
from pathlib import Path


def blocks(page, heading):
    """The code blocks between a heading and the next."""
    text = (Path(__file__).parents[2] / "docs" / f"{page}.md").read_text()
    section = re.search(rf"^##+ {re.escape(heading)}\n(.*?)(?=^##|\Z)", text, re.DOTALL | re.MULTILINE)[1]
    return re.findall(r"^```\w*\n(.*?)^```", section, re.DOTALL | re.MULTILINE)
