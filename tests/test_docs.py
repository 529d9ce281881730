"""The manual's samples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("README*.md")), *sorted(ROOT.glob("docs/**/*.md"))]


def samples(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if samples(page)], ids=lambda page: page.name)
def test_samples(work, page):
    work.neko("init")
    for number, (language, text) in enumerate(samples(page)):
        if language == "sh":
            for line in text.splitlines():
                assert work.neko(*shlex.split(line.replace("neko-train", "neko train"))[1:])
        elif name := re.match(r"# (\w+\.py)\n", text):
            work.write(name[1], text)
            assert "make_cfg" not in text or "no problems" in work.neko("check", name[1])
        else:
            work.script(work.write(f"sample_{number}.py", text))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(encoding="utf-8"), re.MULTILINE)
        assert anchor in ["", *(heading.lower().replace(" ", "-") for heading in headings)], target
