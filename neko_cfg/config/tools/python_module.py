"""The top of a written config: imports, and plain Python for each value that is not a literal."""

from __future__ import annotations

import ast
import builtins
import functools
import itertools
import keyword
import math
import os
import pathlib
import sys
from collections.abc import Callable
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any

from ..imports import is_own_file, project_root
from ..python.effects import appended_root
from ..python.namespaces import ORDINARY_NAME, ConfigModule, PackageStandIn, Rewritten
from ..secrets import Secrets
from ..targets import import_name
from .source_code import ALTERED_SECRET, Unwritable, definition_of, outside_names, unwrapped

_LARGEST_ARRAY = 10_000
_OWN_ROOT = str(pathlib.Path(__file__).parents[3])


class PythonModule:
    def __init__(self, secrets: Secrets | None = None) -> None:
        self._secrets = Secrets() if secrets is None else secrets
        self.roots: set[str] = set()  # folders of the user's own modules
        self.constant_files: set[str] = set()  # the modules of constants that are imported whole
        self.definitions: list[str] = []
        self._imports: dict[tuple[str, str | None], str] = {}
        self._variables: dict[Any, tuple[Any, str]] = {}
        self._taken = {"make_cfg", "sys", *dir(builtins), *keyword.kwlist}
        self._numbers: dict[str, Any] = {}

    def text(self) -> str:
        members: dict[str, list[str]] = {}
        modules = []
        for (module, attribute), name in sorted(self._imports.items(), key=lambda entry: str(entry[0])):
            alias = "" if name == (attribute or module) else f" as {name}"
            if attribute:
                members.setdefault(module, []).append(attribute + alias)
            else:
                modules.append(f"import {module}{alias}")
        imports = modules + [f"from {module} import {', '.join(names)}" for module, names in members.items()]
        paths = ["import sys", *(f"sys.path.append({root!r})" for root in sorted(self.roots))] if self.roots else []
        blocks = ["\n".join(paths), "\n".join(imports), *self.definitions]
        return "".join(f"{block}\n\n" for block in blocks if block)

    def with_definitions(self, expression: str) -> str:
        """An expression with all that it reads, to tell two functions apart."""
        return f"{expression} where {'; '.join(self.definitions)}" if self.definitions else expression

    def fresh_name(self, wanted: Any) -> str:
        stem = wanted if isinstance(wanted, str) and wanted.isidentifier() else "value"
        numbered = (f"{stem}_{number}" for number in self._numbers.setdefault(stem, itertools.count(2)))
        name = next(name for name in itertools.chain([stem], numbered) if name not in self._taken)
        self._taken.add(name)
        return name

    def imported(self, module: str, attribute: str | None = None, wanted: str | None = None) -> str:
        if (module, attribute) not in self._imports:
            self._imports[module, attribute] = self.fresh_name(attribute or wanted or module.rpartition(".")[2])
            self._note_root(module)
        return self._imports[module, attribute]

    def _note_root(self, module: str) -> None:
        file = getattr(sys.modules.get(module), "__file__", None)
        if file and is_own_file(file):
            root = pathlib.Path(file).parents[module.count(".") + (os.path.basename(file) == "__init__.py")]
            self.roots |= {str(root)} - {_OWN_ROOT}

    def variable(self, value: Any, wanted: Any) -> str:
        """A module-level name for the value."""
        if isinstance(value, ModuleType) and not isinstance(value, ConfigModule):
            return self.imported(value.__name__, wanted=wanted)
        key = (wanted, id(value)) if isinstance(value, (int, float, str)) else id(value)
        if key not in self._variables:
            text = self.expression(value)
            if text.isidentifier() and not keyword.iskeyword(text):
                return text
            self._variables[key] = value, self.fresh_name(wanted)
            self.definitions.append(f"{self._variables[key][1]} = {text}")
        return self._variables[key][1]

    def expression(self, value: Any) -> str:
        """Plain Python that gives the value."""
        kind, write = type(value), self.expression
        if kind is float and not math.isfinite(value):
            return ("-" if value < 0 else "") + self.imported("math", "inf" if math.isinf(value) else "nan")
        if kind is str or kind is bytes:
            return self._text(value)
        if value is None or kind in (int, float, bool, range, type(...)):
            return repr(value)
        if id(value) in self._variables:
            return self._variables[id(value)][1]
        if kind is dict:
            return "{" + ", ".join(f"{write(key)}: {write(item)}" for key, item in value.items()) + "}"
        if kind in (list, tuple):
            items = ", ".join(map(write, value))
            return f"[{items}]" if kind is list else f"({items}{',' * (len(value) == 1)})"
        if named := import_name(value):
            first, dot, rest = named[1].partition(".")
            return named[1] if named[0] == "builtins" else self.imported(named[0], first) + dot + rest
        if isinstance(value, ModuleType) and not isinstance(value, ConfigModule):
            return self.imported(value.__name__)
        if isinstance(value, ConfigModule) and ORDINARY_NAME in vars(value):
            name, importer = vars(value)[ORDINARY_NAME]
            self.roots |= {root for root in [project_root(name, importer)] if root}
            self.constant_files.add(str(value.__file__))
            return self.imported(name)
        if isinstance(value, (MethodType, BuiltinMethodType)) and value.__self__ is not None:
            return f"{write(value.__self__)}.{value.__name__}"
        if not isinstance(value, Rewritten) and isinstance(unwrapped(value), (FunctionType, type)):
            return self._carried(value)
        return self._constructed(value)

    def _text(self, value: str | bytes) -> str:
        """A literal, or a sum of literals and of variables that read secrets from the environment."""
        text = value if isinstance(value, str) else value.decode(errors="surrogateescape")
        if self._secrets.is_disguised_in(text):
            raise Unwritable(ALTERED_SECRET)
        pieces = self._secrets.pieces(text)
        if len(pieces) == 1:
            return repr(value)
        terms = [self._secret(piece) if index % 2 else repr(piece) for index, piece in enumerate(pieces) if piece]
        joined = " + ".join(terms)
        return joined if isinstance(value, str) else f"({joined}).encode(errors='surrogateescape')"

    def _secret(self, secret: str) -> str:
        if secret not in self._secrets.variables:
            raise Unwritable("it holds a secret that an override gave")
        name = self._secrets.variables[secret]
        if ("secret", name) not in self._variables:
            variable = self.fresh_name(f"{name}_value")
            self._variables["secret", name] = secret, variable
            self.definitions.append(f"{variable} = {self.imported('os')}.environ[{name!r}]")
        return self._variables["secret", name][1]

    def _constructed(self, value: Any) -> str:
        kind, keywords = type(value), {}
        maker: Any
        arguments: list[Any]
        if kind in (set, frozenset):
            maker, arguments = kind, [sorted(value, key=repr)]
        elif kind in (slice, complex):
            maker, arguments = (
                kind,
                [value.real, value.imag] if kind is complex else [value.start, value.stop, value.step],
            )
        elif isinstance(value, pathlib.Path):
            maker, arguments = pathlib.Path, [str(value)]
        elif kind is functools.partial:
            maker, arguments, keywords = kind, [value.func, *value.args], value.keywords
        elif (
            kind.__module__ == "numpy"
            and hasattr(value, "tolist")
            and value.dtype.kind in "biuf"
            and 0 < value.size <= _LARGEST_ARRAY
        ):
            is_array = kind.__name__ == "ndarray"
            maker, arguments = (
                (sys.modules["numpy"].array, [value.tolist(), value.dtype.name]) if is_array else (kind, [value.item()])
            )
        else:
            raise Unwritable(f"it holds a finished {kind.__name__} object")
        written = [
            *map(self.expression, arguments),
            *(f"{key}={self.expression(item)}" for key, item in keywords.items()),
        ]
        return f"{self.expression(maker)}({', '.join(written)})"

    def _carried(self, value: Any) -> str:
        """Copy in the source of a function or class, with the variables that it reads as they are now."""
        function = unwrapped(value)
        definition, scope = definition_of(function)
        is_lambda = isinstance(definition, ast.Lambda)
        if not is_lambda:
            definition.name = self.fresh_name(definition.name)
            self._variables[id(value)] = value, definition.name
        if isinstance(function, FunctionType):
            scope = scope | _with_current_defaults(definition.args, function)
        source = self._relinked(definition, scope, function.__qualname__)
        if is_lambda:
            return f"({source})"
        self.definitions.append(f"\n{source}\n")
        return str(definition.name)

    def repeat(self, statement: ast.stmt, scope: dict[str, Any]) -> None:
        """Carry a statement that changes something outside the config."""
        if root := appended_root(statement):  # as written above
            self.roots.add(root)
            return
        self.definitions.append(self._relinked(statement, scope, repr(ast.unparse(statement))))

    def _relinked(self, definition: Any, scope: dict[str, Any], title: str) -> str:
        """The source, with each outside name pointing to a variable of this module."""
        definition = ParentVariables(scope := dict(scope)).visit(definition)
        read, bound = outside_names(definition)
        names = {
            name: self.variable(scope[name], name.removeprefix(_DEFAULT)) for name in sorted(read) if name in scope
        }
        self._import_submodules(definition, scope)
        for old, new in names.items():
            if old != new and bound & {old, new} and not old.startswith(_DEFAULT):
                raise Unwritable(f"{title} uses {old!r} both for a variable of its own and for one outside")
        for part in ast.walk(definition):
            if type(part) is ast.Name:
                part.id = names.get(part.id, part.id)
        return ast.unparse(_Texts(self._text).visit(definition) if self._secrets else definition)

    def _import_submodules(self, definition: ast.AST, scope: dict[str, Any]) -> None:
        """`import a.b` binds only `a`, yet the code may go on to read `a.b`."""
        for part in ast.walk(definition):
            if type(part) is ast.Attribute:
                first, _, rest = ast.unparse(part).partition(".")
                module = f"{getattr(scope.get(first), '__name__', '')}.{rest}"
                if isinstance(scope.get(first), ModuleType) and module in sys.modules and module != "os.path":
                    self.imported(module)


class AnonymousModule(PythonModule):
    """For comparing. It names things by their order, since writing a config may rename them."""

    def __init__(self, secrets: Secrets) -> None:
        super().__init__(secrets)
        self._count = itertools.count()

    def fresh_name(self, wanted: Any) -> str:
        return f"name_{next(self._count)}"


_DEFAULT = "__default_"


def _with_current_defaults(arguments: ast.arguments, function: FunctionType) -> dict[str, Any]:
    """A default was evaluated long ago, so name its value and not its expression."""
    values: dict[str, Any] = {}

    def named(parameter: ast.arg, value: Any) -> ast.expr:
        if value is None or type(value) in (int, str, bool):
            return ast.Constant(value)
        values[_DEFAULT + parameter.arg] = value
        return ast.Name(_DEFAULT + parameter.arg, ast.Load())

    defaults, by_keyword = function.__defaults__ or (), function.__kwdefaults__ or {}
    positional = [*arguments.posonlyargs, *arguments.args][-len(defaults) :]
    arguments.defaults = list(map(named, positional, defaults))
    arguments.kw_defaults = [named(p, by_keyword[p.arg]) if p.arg in by_keyword else None for p in arguments.kwonlyargs]
    return values


class _Texts(ast.NodeTransformer):
    """Writes each text of a piece of source anew, as `write` gives it."""

    def __init__(self, write: Callable[[Any], str]) -> None:
        self._write = write

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return ast.parse(self._write(node.value), mode="eval").body if type(node.value) in (str, bytes) else node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        parts = map(self.visit, node.values)
        node.values = [
            part if type(part) in (ast.Constant, ast.FormattedValue) else ast.FormattedValue(part, -1) for part in parts
        ]
        return node


class ParentVariables(ast.NodeTransformer):
    """`parent.width` becomes a variable of its own, since the parent's file will not be there."""

    def __init__(self, scope: dict[str, Any]) -> None:
        self._scope = scope

    def _module(self, node: ast.expr) -> Any:
        if type(node) is ast.Attribute and isinstance(package := self._module(node.value), PackageStandIn):
            return vars(package).get(node.attr)
        return self._scope.get(getattr(node, "id", ""))

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        owner = self._module(node.value)
        if not (isinstance(owner, ConfigModule) and hasattr(owner, node.attr)):
            return self.generic_visit(node)
        name = ast.unparse(node).replace(".", "_")
        self._scope[name] = getattr(owner, node.attr)
        return ast.Name(name, node.ctx)
