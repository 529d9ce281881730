"""Config modules, run afresh for each load so that nothing that one load sets reaches another."""

from __future__ import annotations

import ast
import builtins
import itertools
import os
import re
import sys
from types import ModuleType
from typing import Any

from ..errors import ConfigError, suggest
from ..files import Files
from ..imports import importable, search_roots
from .failures import user_code
from .handler import Handler
from .rewrite import Rewriter, Sites
from .scopes import spellings_in
from .source import compiled, parse

MODULE_PREFIX = "neko_cfg_module_"
ASSIGNED_OUTSIDE = "__neko_assigned__"

_MAKE_CFG = re.compile(r"^(?:def\s+make_cfg\b|make_cfg\s*=|from\s.*\bmake_cfg\b)", re.MULTILINE)
_FRAGMENTS = re.compile(r"^@(?:\w+\.)?neko_cfg\b", re.MULTILINE)
_CLASSES = re.compile(r"^class\s", re.MULTILINE)
_OWN_CODE = re.compile(r"\b(?:class|lambda|def(?!\s+make_cfg\b))\b")
_serial = itertools.count()


def defines_make_cfg(text: str) -> bool:
    return bool(_MAKE_CFG.search(text))


class ConfigModule(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        if name not in vars(self) and not name.startswith("__"):
            names = [
                known for known, held in vars(self).items() if not (known[0] == "_" or isinstance(held, ModuleType))
            ]
            problem = (
                f"{os.path.basename(self.__file__ or '')} has no variable {name!r}, so setting it would do nothing."
            )
            raise ConfigError(problem, fix=suggest(name, names))
        vars(self).setdefault(ASSIGNED_OUTSIDE, set()).add(name)
        super().__setattr__(name, value)


class Modules:
    """The config modules of one load. Their `import` statements come here; nobody else's do."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._modules: dict[str, ModuleType] = {}
        self._packages: dict[str, ModuleType] = {}
        self._builtins = {**vars(builtins), "__import__": self._import}

    def blank(self, file: str, sites: Sites) -> ModuleType:
        module = ConfigModule(f"{MODULE_PREFIX}{next(_serial)}")
        vars(module).update(Handler(sites).names(), __file__=file, __builtins__=self._builtins)
        return module

    def open(self, file: str) -> ModuleType:
        file = os.path.realpath(file)
        if file not in self._modules:
            text, sites = self._files.text(file), Sites(file)
            syntax = parse(text, file)
            rewriter = Rewriter(sites, spellings_in(syntax))
            for node in syntax.body:
                if type(node) is ast.FunctionDef and (node.name == "make_cfg" or rewriter.is_decorated(node)):
                    rewriter.expand(node)
            self._modules[file] = self.blank(file, sites)
            self.run(syntax, self._modules[file])
        return self._modules[file]

    def run(self, syntax: ast.Module, module: ModuleType) -> None:
        file = str(module.__file__)
        # Dataclasses, `inspect` and MindSpore's compiler find a class's or function's globals by its module name.
        if _OWN_CODE.search(self._files.text(file)):
            sys.modules[module.__name__] = module
        code = compiled(syntax, file)
        with user_code():
            exec(code, vars(module))

    def _import(self, name: str, scope: Any = None, _: Any = None, wanted: Any = (), level: int = 0) -> Any:
        importer: Any = (scope or {}).get("__file__")
        steps = name.split(".") if name else []
        if level:
            roots = [os.path.normpath(os.path.join(importer, *[".."] * level))]
        elif importer is None or steps[0] in sys.stdlib_module_names:
            return builtins.__import__(name, None, None, wanted)
        else:
            roots = [*search_roots(importer), *(entry for entry in sys.path if entry and "site-packages" not in entry)]
        for root in roots:
            stem = os.path.join(root, *steps)
            if steps and self._is_config(stem + ".py", importer, always=level > 0):
                module = self.open(stem + ".py")
                return module if wanted else self._attach(root, steps, module)
            children = [child for child in wanted or () if self._is_config(f"{stem}/{child}.py", importer, level > 0)]
            for child in children:
                self._attach(root, [*steps, child], self.open(f"{stem}/{child}.py"), from_root=True)
            if children:
                return self._package(root, steps)
        if level:
            raise ModuleNotFoundError(f"no {'/'.join(steps) or ' or '.join(wanted)}.py in {roots[0]}")
        with importable(".".join([name, *(wanted or ())[:1]]), importer):
            return builtins.__import__(name, None, None, wanted)

    def _is_config(self, file: str, importer: str, always: bool) -> bool:
        """A module with classes is left to Python, unless it is a config: a second copy would break isinstance."""
        if file == importer or not self._files.exists(file):
            return False
        text = self._files.peek(file)
        return always or defines_make_cfg(text) or bool(_FRAGMENTS.search(text) and not _CLASSES.search(text))

    def _attach(self, root: str, steps: list[str], module: ModuleType, from_root: bool = False) -> ModuleType:
        """Hang a module on its packages, and give the outermost of them."""
        for count in range(len(steps) - 1, -1 if from_root else 0, -1):
            package = self._package(root, steps[:count])
            setattr(package, steps[count], module)
            module = package
        return module

    def _package(self, root: str, steps: list[str]) -> ModuleType:
        """A stand-in that holds this load's config modules, and passes other names to the real package."""
        folder, name = os.path.join(root, *steps), ".".join(steps)
        if folder not in self._packages:

            def real(attribute: str) -> Any:
                if attribute.startswith("__") or not name:
                    raise AttributeError(attribute)
                with importable(f"{name}.{attribute}", os.path.join(root, "_")):
                    return getattr(builtins.__import__(name, None, None, [attribute]), attribute)

            self._packages[folder] = ModuleType(name)
            vars(self._packages[folder])["__getattr__"] = real
        return self._packages[folder]
