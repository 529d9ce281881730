"""Config modules, run afresh for each load so that nothing that one load sets reaches another."""

from __future__ import annotations

import ast
import builtins
import itertools
import os
import re
import sys
from types import FunctionType, ModuleType
from typing import Any

from ..errors import ConfigError, suggest
from ..files import Files
from ..imports import importable, search_roots
from ..surroundings import Surroundings
from .failures import user_code
from .interpreter import Interpreter
from .rewrite import Rewriter
from .scopes import spellings_in
from .sites import Sites
from .source import compiled, parse

MODULE_PREFIX = "neko_cfg_module_"
ASSIGNED_OUTSIDE = "__neko_assigned__"

_IMPORTED = "__neko_imported__"
_FRAGMENTS = re.compile(r"^@(?:\w+\.)?neko_cfg\b", re.MULTILINE)
_CLASSES = re.compile(r"^class\s", re.MULTILINE)
_serial = itertools.count()


def defines_make_cfg(text: str, file: str) -> bool:
    if "make_cfg" not in text or "\ndef make_cfg(" in f"\n{text}":  # nearly always so, and no parsing is needed
        return "make_cfg" in text
    parts = ast.walk(parse(text, file))
    return any("make_cfg" in (getattr(part, field, None) for field in ("name", "asname", "id")) for part in parts)


class ConfigModule(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        variables, setter = vars(self), sys._getframe(1).f_globals
        if name not in variables and not name.startswith("__"):
            names = [key for key, held in variables.items() if not (key[0] == "_" or isinstance(held, ModuleType))]
            problem = f"{os.path.basename(variables['__file__'])} has no variable {name!r} to set."
            raise ConfigError(problem, fix=suggest(name, names))
        # A file wins over those that it imports. Otherwise the first wins: it is the child, or the first parent.
        setters = variables.setdefault(ASSIGNED_OUTSIDE, {})
        if name not in setters or _IMPORTED not in setter or setters[name] in setter[_IMPORTED]:
            setters[name] = setter.get("__file__")
            super().__setattr__(name, value)


def _changes_other_code(statement: ast.stmt, variables: dict[str, Any]) -> bool:
    """Whether a top-level statement sets something in a library, a class or a function, or calls a library."""
    if isinstance(statement, ast.Assign) and not isinstance(statement.targets[0], ast.Name):
        subject, is_call = statement.targets[0], False
    elif isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        subject, is_call = statement.value.func, True
    else:
        return False
    while isinstance(subject, (ast.Attribute, ast.Subscript)):
        subject = subject.value
    root = variables.get(getattr(subject, "id", ""))
    if isinstance(root, ModuleType):
        return not isinstance(root, ConfigModule) and root.__spec__ is not None
    return isinstance(root, (type, FunctionType)) and not (is_call and root.__module__.startswith(MODULE_PREFIX))


class Modules:
    """The config modules of one load. Their `import` statements come here; nobody else's do."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._modules: dict[str, ModuleType] = {}
        self.surroundings = Surroundings()
        self.side_effects = self.surroundings.statements
        self._packages: dict[str, ModuleType] = {}
        self._builtins = {**vars(builtins), "__import__": self._import}

    def blank(self, file: str, sites: Sites) -> ModuleType:
        module = ConfigModule(f"{MODULE_PREFIX}{next(_serial)}")
        vars(module).update(
            Interpreter(sites).names(), __file__=file, __builtins__=self._builtins, **{_IMPORTED: {file}}
        )
        return module

    def open(self, file: str, importer: dict[str, Any] | None = None) -> ModuleType:
        file = self._files.real_path(file)
        if file not in self._modules:
            text, sites = self._files.text(file), Sites(file)
            syntax = parse(text, file)
            rewriter = Rewriter(sites, spellings_in(syntax))
            for node in syntax.body:
                if type(node) is ast.FunctionDef and (node.name == "make_cfg" or rewriter.is_decorated(node)):
                    rewriter.expand(node)
            self._modules[file] = self.blank(file, sites)
            self.run(syntax, self._modules[file])
        if importer:
            importer.get(_IMPORTED, set()).update(vars(self._modules[file])[_IMPORTED])
        return self._modules[file]

    def run(self, syntax: ast.Module, module: ModuleType) -> None:
        file = str(module.__file__)
        # Dataclasses, `inspect` and MindSpore's compiler find a class's or function's globals by its module name.
        text = self._files.text(file)
        if "class " in text or "lambda" in text or text.count("def ") > text.count("def make_cfg("):
            sys.modules[module.__name__] = module
        code = compiled(syntax, file)
        with user_code():
            exec(code, vars(module))
        self.side_effects += [(node, vars(module)) for node in syntax.body if _changes_other_code(node, vars(module))]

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
                module = self.open(stem + ".py", scope)
                return module if wanted else self._attach(root, steps, module)
            children = [child for child in wanted or () if self._is_config(f"{stem}/{child}.py", importer, level > 0)]
            for child in children:
                self._attach(root, [*steps, child], self.open(f"{stem}/{child}.py", scope), from_root=True)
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
        return always or defines_make_cfg(text, file) or bool(_FRAGMENTS.search(text) and not _CLASSES.search(text))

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
