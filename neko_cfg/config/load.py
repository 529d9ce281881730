"""Loading: a config and its ancestors, then the groups' files, then the overrides."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from .document import Document
from .errors import bounded, collector_paused
from .files import Files
from .imports import search_roots
from .lineage import Reader, layers_of
from .module_settings import ModuleSettings
from .open_groups import OpenGroups
from .text import has_reference
from .tree import Node
from .view import Config, View, located

if TYPE_CHECKING:
    from .overrides import Override
    from .python.modules import Modules
    from .readers.hydra import Hydra


def load_config(source: Any, overrides: Iterable[str] = (), *, texts: Mapping[str, str] | None = None) -> Config:
    """Load a `.py`, `.yaml` or `.json` file, a config module or function, a dict or a `DictConfig`.

    `overrides` are texts: `key.path=value`, `group=choice`, `key=@file` or `@file`. Choices and files apply first,
    then the rest in order. Such a file is sought from the working directory, then from the config's folder.
    `texts` stand in for files, by real path, whether or not those still exist.
    """
    return Config(Load(overrides, texts).document(source))


class Load:
    """One load. Unless it `needs_choices`, a group that still waits for one stays empty.

    The code for overrides, groups, Python and Hydra is imported by the first load that needs it.
    """

    def __init__(
        self, overrides: Iterable[str] = (), texts: Mapping[str, str] | None = None, needs_choices: bool = True
    ) -> None:
        self._written = [overrides] if isinstance(overrides, str) else list(overrides)
        self._overrides = _parsed(self._written)  # each stage removes those that it takes
        self._needs_choices = needs_choices
        self._files = Files(texts or {})
        self._modules: Modules | None = None
        self._roots = [os.getcwd()]
        self._hydra: Hydra | None = None

    def document(self, source: Any) -> Document:
        with collector_paused(), bounded():
            reader, earlier = self._reader(self._overrides), ModuleSettings.in_force
            source = reader.locate(source, None)
            if isinstance(source, str):
                self._roots += search_roots(source)
            on_top = self._files_on_top(reader)
            source = reader.find(source, None)
            lineages = [reader.lineage(source)]
            for override, file in on_top:
                if override in self._overrides:  # else a Hydra config has taken it
                    self._overrides.remove(override)
                    lineages.append(reader.lineage(file, override.origin))
            document = self._merged(layers_of(*lineages), self._overrides, is_last_use=True)
            reader.release()
            if self._modules:
                self._modules.finish()
                document.surroundings = self._modules.surroundings
            elif self._files.texts:
                document.surroundings.settings = ModuleSettings()
            if isinstance(source, View):
                document.groups += _groups_of(source)
            document.files, document.source_file = self._files.texts, source if isinstance(source, str) else None
            document.overrides = self._written
            self._finish(document)
            if self._modules:
                self._modules.settings.end_turn(earlier, document.root, has_built=False)
            return document

    def _files_on_top(self, reader: Reader) -> list[tuple[Override, str]]:
        """They run before the config, last first, so that the module variables that they set win."""
        found = [
            (override, reader.find(self._files.locate(override.text[1:], self._roots, override.origin), None))
            for override in reversed(self._overrides)
            if override.is_on_top
        ]
        return found[::-1]

    def _reader(self, overrides: list[Override] | None = None) -> Reader:
        """Only the config's own reader gets the `overrides`, for the groups of a Hydra file."""
        return Reader(
            self._files,
            self._python_modules,
            merged=lambda layers: self._merged(layers, []).root,
            composed=lambda tree, file: self._hydra_reader().compose(tree, file, overrides),
        )

    def _python_modules(self) -> Modules:
        if self._modules is None:
            from .python.modules import Modules

            self._modules = Modules(self._files)
        return self._modules

    def _hydra_reader(self) -> Hydra:
        from .readers.hydra import Hydra

        self._hydra = self._hydra or Hydra(self._files, self._roots, self._needs_choices)
        return self._hydra

    def _merged(self, layers: list[Node], overrides: list[Override], is_last_use: bool = False) -> Document:
        document = Document()
        document.open_groups = OpenGroups()
        if is_last_use and layers[0].needs_no_copy:  # the first is most of a config
            document.root, *layers = layers
            document.root.needs_no_copy = False  # for a load that is given this config
        for layer in layers:
            document.apply(layer)
        if document.open_groups or any(override.file is not None for override in overrides):
            from .choosing import Chooser

            Chooser(document, overrides, self._files, self._reader, self._roots, self._needs_choices).fill()
        document.open_groups = None
        return document

    def _finish(self, document: Document) -> None:
        yaml = (text for file, text in self._files.texts.items() if file.endswith((".yaml", ".yml")))
        if self._hydra or any(map(_speaks_of_hydra, yaml)):
            self._hydra_reader().finish(document, self._overrides)
        else:
            for override in self._overrides:
                override.apply(document)
        for override in self._overrides:
            override.refuse_broken_secret(document)
        if misread := list(filter(has_reference, document.surroundings.secrets)):
            _refer_to_environment(document, misread)


def _refer_to_environment(document: Document, misread: list[str]) -> None:
    """Python has put these secrets into the tree, where the `${` in them would start a reference."""
    from .secrets import Secrets

    secrets = Secrets()
    document.replace_texts(lambda text: secrets.with_references(text) if any(s in text for s in misread) else text)


def _parsed(overrides: list[str]) -> list[Override]:
    if not overrides:
        return []
    from .overrides import Override

    return list(map(Override, overrides))


def _speaks_of_hydra(text: str) -> bool:
    """Whether a YAML text uses Hydra's values or settings, as a project of one file does with no defaults list."""
    if "${now:" in text or "${hydra:" in text:
        return True
    return "hydra:" in text and bool(re.search(r"(?m)^hydra:\s+(run|sweep|job|output_subdir):", text))


def _groups_of(loaded: View) -> list[Any]:
    document, path = located(loaded)
    return [] if path else document.groups
