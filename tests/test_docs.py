"""The manual's samples run and print what it shows, its links lead somewhere, and the released samples still run.

A `python` or `yaml` block whose first line is `# name.py` is saved as that file; any other `python` block is run. Each line
of an `sh` block must succeed. In a `console` block, each `$ command` must print the lines below it, where `...` stands for
any lines. The how-tos' `console` blocks need the reader's own data, so they are not run.
"""

import io
import os
import re
import shlex
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("README*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
RELEASED = "ee3a12d"
NO_TRAINING = {"groups.md", "language.md", "registry.md", "scripts.md"}

PACE = re.compile(r" +[\d,]+ samples/s.*|(?<=in )\d+\.\d s|^epoch .*  loss \d.*\n|-[0-9a-f]{8}\b", re.MULTILINE)
DECIMAL = re.compile(r"\d+\.\d+(?:e-\d+)?")


def samples(page):
    found = re.findall(r"^```(python|yaml|sh|console)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    return [(language, text) for language, text in found if language != "console" or page.parent.name != "recipes"]


def run(line):
    program, *arguments = shlex.split(line, comments=True)
    module = {"neko": ["-m", "neko_cfg"], "neko-train": ["-m", "neko_cfg", "train"], "python": []}[program]
    options = dict(stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=300)
    return subprocess.run([sys.executable, *module, *arguments], **options)


def assert_shows(shown, printed):
    """Times and digests may differ, and so may a score's last digits on another CPU."""
    shown, printed = (re.sub(" +", " ", PACE.sub("", text)) for text in (shown, printed))
    lines = [
        r"(?:.*\n)*" if line == "...\n" else f"({DECIMAL.pattern})".join(map(re.escape, DECIMAL.split(line)))
        for line in shown.splitlines(keepends=True)
    ]
    found = re.fullmatch("".join(lines), printed)
    assert found, printed
    assert list(map(float, found.groups())) == pytest.approx(list(map(float, DECIMAL.findall(shown))), rel=0.1), printed


def follow(work, page):
    for number, (language, text) in enumerate(samples(page)):
        if language == "console":
            for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
                assert_shows(shown, run(line).stdout)
        elif language == "sh":
            for result in map(run, text.splitlines()):
                assert result.returncode == 0, result.stdout
        elif name := re.match(r"# ([\w/]+\.(py|yaml))\n", text):
            work.write(name[1], text.removeprefix(name[0]))
            if "cfgs.py" in text or "mindspore" in text:
                assert "def make_cfg" not in text or "no problems" in work.neko("check", name[1])
        elif language == "python":
            work.script(work.write(f"sample_{number}.py", text))


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=str(page.relative_to(ROOT)), marks=[] if page.name in NO_TRAINING else pytest.mark.slow)
        for page in PAGES
        if samples(page) and ".zh" not in page.name
    ],
)
def test_samples_run_and_print_what_is_shown(work, page):
    if page.name != "tutorial.md":
        work.neko("init")
    follow(work, page)


@pytest.mark.parametrize("page", [page for page in PAGES if ".zh" in page.name], ids=lambda page: page.name)
def test_a_chinese_page_has_the_code_of_its_twin(page):
    def code(path):
        return [re.sub(r" *#.*", "", text) for _, text in samples(path)]

    assert code(page) == code(page.with_name(page.name.replace(".zh", "")))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings], target


@pytest.fixture
def released(work):
    """The first release's docs, and its starter configs as the working directory's."""
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASED, "README.md", "docs", "cfgs"], capture_output=True)
    if archive.returncode:
        pytest.skip("this checkout lacks the released commit")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(work.root, filter="data")
    return work.root


@pytest.mark.slow
@pytest.mark.parametrize("name", ["../README", "commands", "data", "language", "registry", "tour", "training"])
def test_the_released_samples_still_run(work, released, name):
    follow(work, released / f"docs/{name}.md")


@pytest.mark.slow
def test_the_released_starter_configs_still_train(work, released):
    from neko_cfg import check
    from neko_cfg.train import train

    needs_files = ("cifar10", "fashion_mnist", "image_folder", "train_base")
    for path in sorted(path for path in (released / "cfgs").rglob("*.*") if path.suffix in (".py", ".yaml")):
        if path.stem in needs_files:
            assert all("'???'" in problem.problem for problem in check(path))
        else:
            assert train(os.fspath(path), ["+train.train_steps=2"]).phases.is_compiled
