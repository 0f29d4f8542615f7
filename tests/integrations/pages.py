import re
from pathlib import Path


def blocks(language):
    """Return the code blocks of the page on integrations."""
    text = (Path(__file__).parents[2] / "docs/using/integrations.md").read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)
