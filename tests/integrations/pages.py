import re
from pathlib import Path


def blocks(page, language):
    """Return the code blocks of a page in docs/using."""
    text = (Path(__file__).parents[2] / "docs/using" / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)
