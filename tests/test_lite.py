"""The two distributions agree. .ci/lite installs the smaller one, and tries it."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_lite_is_the_same_release_with_fewer_dependencies():
    whole, lite = (tomllib.loads((ROOT / name / "pyproject.toml").read_text())["project"] for name in (".", "lite"))
    assert [lite[key] for key in ("version", "scripts")] == [whole[key] for key in ("version", "scripts")]
    assert set(lite["dependencies"]) < set(whole["dependencies"])
    assert (ROOT / "lite/LICENSE").read_text() == (ROOT / "LICENSE").read_text()
