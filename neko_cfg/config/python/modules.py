"""Config modules, run afresh for each load so that nothing that one load sets reaches another."""

from __future__ import annotations

import ast
import builtins
import importlib
import itertools
import os
import re
import sys
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any

from ..files import Files
from ..imports import APPENDED_ROOTS, importable, is_own_file, project_root, search_roots
from ..module_settings import Variable
from ..surroundings import Surroundings
from .effects import Effect, Watcher, appended_root, top_level_effects
from .failures import user_code
from .frames import config_frames, running_line
from .interpreter import Interpreter
from .namespaces import MODULE, ORDINARY_NAME, SET_VARIABLE, ConfigModule, PackageStandIn, list_classes, list_module
from .rewrite import Rewriter
from .scopes import spellings_in
from .settable import Settable, with_settable_modules
from .settings import IMPORTED
from .sites import CALLS_WAIT, Sites
from .source import parse
from .variables import Variables

MODULE_PREFIX = "neko_cfg_module_"

_serial = itertools.count()


def _defines_make_cfg(text: str, file: str) -> bool:
    if "make_cfg" not in text or "\ndef make_cfg(" in f"\n{text}":  # nearly always so, and no parsing is needed
        return "make_cfg" in text
    parts = ast.walk(parse(text, file))
    return any("make_cfg" in (getattr(part, field, None) for field in ("name", "asname", "id")) for part in parts)


def _holds_only_fragments(text: str) -> bool:
    """Whether a file has `@neko_cfg` functions and no classes."""
    has_fragments = "neko_cfg" in text and re.search(r"(?m)^@(?:\w+\.)?neko_cfg\b", text)
    return bool(has_fragments and not re.search(r"(?m)^class\s", text))


def _roots_of(file: str) -> Iterator[str]:
    """Where a file's imports are sought. The first nearly always has them, so the rest are found only if asked for."""
    yield os.path.dirname(file)
    others = [*search_roots(file), *APPENDED_ROOTS.get(file, ())]
    others += [entry for entry in sys.path if entry and is_own_file(entry + os.sep)]
    yield from list(dict.fromkeys(others))[1:]


def _place_in(syntax: ast.Module, file: str, effect: Effect) -> int:
    """How many top-level statements of a file start before an effect, or with it."""
    starts = (statement.lineno for statement in syntax.body if effect.scope["__file__"] == file)
    return sum(start <= effect.statement.lineno for start in starts)


class Modules:
    """The config modules of one load. Their `import` statements come here; nobody else's do."""

    def __init__(self, files: Files) -> None:
        self._files, self._variables = files, Variables()
        self.settings = self._variables.ordinary
        self.surroundings = Surroundings(self.settings)
        self._modules: dict[str, ModuleType] = {}
        self._packages: dict[str, ModuleType] = {}
        self._constants: dict[Variable, str] = {}  # the lists and dicts of modules of constants, as they first read
        self._builtins = {**vars(builtins), "__import__": self._import}

    def has_make_cfg(self, file: str) -> bool:
        return _defines_make_cfg(self._files.text(file), file)

    def blank(self, file: str, sites: Sites) -> ModuleType:
        module = ConfigModule(f"{MODULE_PREFIX}{next(_serial)}")
        vars(module).update(
            Interpreter(sites, self.surroundings.effects).names(), __file__=file, __builtins__=self._builtins
        )
        vars(module).update({IMPORTED: {file}, SET_VARIABLE: self._set, MODULE: module})
        vars(module)["__neko_settable__"] = self._settable
        return module

    def open(self, file: str, importer: dict[str, Any] | None = None) -> ModuleType:
        file = file if file in self._modules else self._files.real_path(file)
        if file not in self._modules:
            text = self._files.text(file)
            sites, syntax = Sites(file, text), parse(text, file)
            sites.calls_wait = self._is_written(file)
            rewriter = Rewriter(sites, spellings_in(syntax))
            for node in syntax.body:
                if type(node) is ast.FunctionDef and (node.name == "make_cfg" or rewriter.is_decorated(node)):
                    rewriter.expand(node)
            self._modules[file] = self.blank(file, sites)
            self.run(syntax, self._modules[file], sites)
        if importer:
            importer.get(IMPORTED, set()).update(vars(self._modules[file])[IMPORTED])
        return self._modules[file]

    def run(self, syntax: ast.Module, module: ModuleType, sites: Sites) -> None:
        file = str(module.__file__)
        text = self._files.text(file)
        if "class " in text or "lambda" in text or text.count("def ") > text.count("def make_cfg("):
            list_module(module)
            self.surroundings.modules.append(module)
        if "environ" in text or "getenv" in text:
            from ..secrets import environment_secrets

            self.surroundings.secrets |= environment_secrets()
        if "sys.path" in text:
            APPENDED_ROOTS[file] = list(filter(None, map(appended_root, syntax.body)))
        self.settings.enforce()
        effects, watcher = self.surroundings.effects, Watcher(sites.spots)
        for statement in syntax.body:
            watcher.within(statement)
        count = len(effects)
        with user_code(), self._variables.running([*map(with_settable_modules, syntax.body)], module) as execution:
            exec(*execution)
        list_classes(module)
        effects += top_level_effects(syntax.body, vars(module))
        # Those of the files that it imports come first. A loop's stay in the order in which they ran.
        effects[count:] = sorted(effects[count:], key=lambda effect: _place_in(syntax, file, effect))
        self._share([variable for variable, first in self._constants.items() if repr(getattr(*variable)) != first])

    def finish(self) -> None:
        """Once all the files have run."""
        self._variables.refuse_stale_ordinary()

    def _is_written(self, file: str) -> bool:
        """Whether a file only records an earlier load. Its calls all wait, and its settings change nothing else."""
        if file.endswith(os.sep + "config.py") and os.path.isfile(file.removesuffix("config.py") + "run.json"):
            return True
        return CALLS_WAIT in self._files.peek(file)

    # Setting variables

    def _settable(self, subject: Any) -> Any:
        is_own = type(subject) is ModuleType and is_own_file(vars(subject).get("__file__") or os.__file__)
        return Settable(subject, self._set_ordinary) if is_own else subject

    def _set_ordinary(self, module: ModuleType, name: str, value: Any) -> None:
        if self._is_written(next(config_frames()).f_globals["__file__"]):
            self.settings.set_variable(module, name, value, running_line(), reaches_copies=False)
        else:
            self._variables.assign_ordinary(module, name, value)

    def _set(self, module: ModuleType, name: str, value: Any) -> None:
        changed = self._variables.assign(module, name, value, follows=not self._is_written(str(module.__file__)))
        for other, _ in changed:
            list_classes(other)
        self._share(changed)

    def _share(self, changed: Iterable[Variable]) -> None:
        """Ordinary code has its own copy of a module of constants, which must show the same values."""
        for module, name in changed:
            if ORDINARY_NAME in vars(module) and not isinstance(value := vars(module).get(name), ModuleType):
                with importable(*vars(module)[ORDINARY_NAME]):
                    ordinary = importlib.import_module(vars(module)[ORDINARY_NAME][0])
                self._variables.share((ordinary, name), value)

    # Importing

    def _import(self, name: str, scope: Any = None, _: Any = None, wanted: Any = (), level: int = 0) -> Any:
        importer: Any = (scope or {}).get("__file__")
        steps = name.split(".") if name else []
        if level:
            roots: Iterable[str] = [folder := os.path.normpath(os.path.join(importer, *[".."] * level))]
        elif importer is None or steps[0] in sys.stdlib_module_names or steps[0] == "neko_cfg":
            return builtins.__import__(name, None, None, wanted)
        else:
            roots = _roots_of(importer)
        for root in roots:
            stem = os.path.join(root, *steps)
            if steps and stem + ".py" != importer and self._files.exists(stem + ".py"):
                if not self._is_private(root, steps, importer, level):
                    break
                module = self.open(stem + ".py", scope)
                return module if wanted else self._attach(root, steps, module)
            children = [child for child in wanted or () if self._is_private(root, [*steps, child], importer, level)]
            for child in children:
                self._attach(root, [*steps, child], self.open(f"{stem}/{child}.py", scope), from_root=True)
            if children:
                return self._package(root, steps)
        if level:
            raise ModuleNotFoundError(f"no {'/'.join(steps) or ' or '.join(wanted)}.py in {folder}")
        with importable(".".join([name, *(wanted or ())[:1]]), importer):
            return builtins.__import__(name, None, None, wanted)

    def _is_private(self, root: str, steps: list[str], importer: str, level: int) -> bool:
        """Whether this load gets its own copy of a module. A second copy of a class would break isinstance."""
        file = os.path.join(root, *steps) + ".py"
        if file == importer or not self._files.exists(file):
            return False
        text = self._files.peek(file)
        if level or _defines_make_cfg(text, file) or _holds_only_fragments(text):
            return True
        if any(f"\n{word} " in f"\n{text}" for word in ("class", "def")) or self._is_written(importer):
            return False
        from .constants import holds_only_constants

        if not holds_only_constants(text) or project_root(".".join(steps), importer) != root:
            return False
        self._open_constants(file, ".".join(steps), importer)
        return True

    def _open_constants(self, file: str, name: str, importer: str) -> None:
        if "." in name:
            with importable(name, importer):
                importlib.import_module(name.rpartition(".")[0])  # its `__init__` may register things
        module = self.open(file)
        if ORDINARY_NAME not in vars(module):
            vars(module)[ORDINARY_NAME] = name, importer
            for key, value in vars(module).items():
                if key[:2] != "__" and type(value) in (list, dict, set):
                    self._constants[module, key] = repr(value)

    def _attach(self, root: str, steps: list[str], module: ModuleType, from_root: bool = False) -> ModuleType:
        """Hang a module on its packages, and give the outermost of them."""
        for count in range(len(steps) - 1, -1 if from_root else 0, -1):
            package = self._package(root, steps[:count])
            setattr(package, steps[count], module)
            module = package
        return module

    def _package(self, root: str, steps: list[str]) -> ModuleType:
        folder, name = os.path.join(root, *steps), ".".join(steps)
        if folder not in self._packages:

            def real(attribute: str) -> Any:
                if attribute.startswith("__") or not name:
                    raise AttributeError(attribute)
                with importable(f"{name}.{attribute}", os.path.join(root, "_")):
                    return getattr(builtins.__import__(name, None, None, [attribute]), attribute)

            self._packages[folder] = PackageStandIn(name)
            vars(self._packages[folder])["__getattr__"] = real
        return self._packages[folder]
