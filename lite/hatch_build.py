"""Builds neko-cfg-lite from the repository's one source, or from the copy of it that an sdist holds."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class SharedSource(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here = Path(self.root)
        source = here if (here / "neko_cfg").is_dir() else here.parent
        if self.target_name == "sdist":
            places = {name: name for name in ("neko_cfg", "cfgs")}
        else:
            places = {"neko_cfg": "neko_cfg", "cfgs": "neko_cfg/starter_cfgs"}
        build_data["force_include"] |= {str(source / name): place for name, place in places.items()}
