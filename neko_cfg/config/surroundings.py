"""What a load's Python did outside the tree."""

from __future__ import annotations

from types import ModuleType
from typing import TYPE_CHECKING

from .module_settings import ModuleSettings

if TYPE_CHECKING:
    from .python.effects import Effect


class Surroundings:
    def __init__(self, settings: ModuleSettings | None = None) -> None:
        self.settings = settings  # None unless the config was loaded from a file or a function
        self.effects: list[Effect] = []  # for a written config to repeat
        self.secrets: dict[str, str] = {}  # those of the environment before the Python ran, which may remove them
        self.modules: list[ModuleType] = []  # those that define classes or functions, kept for the config
