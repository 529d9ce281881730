"""References beyond a plain key path, read by OmegaConf's grammar and served by its resolvers."""

from __future__ import annotations

import inspect
import os
import re
import warnings
from typing import TYPE_CHECKING, Any

from omegaconf import Container, OmegaConf
from omegaconf import Node as OmegaNode
from omegaconf.basecontainer import BaseContainer
from omegaconf.errors import GrammarParseError
from omegaconf.grammar_parser import parse
from omegaconf.grammar_visitor import GrammarVisitor

from . import limits
from .calc import calculate
from .capture import Capture
from .errors import ConfigError, NeedsBuilding, describe, suggest
from .sections import Sections
from .targets import find_target
from .text import shared_path
from .tree import UNKNOWN, Place, Ready, walk

if TYPE_CHECKING:
    from .references import Resolver

_OWN_RESOLVERS = ("calc", "import", "path.absolute", "secret", "shared")
_HYDRA_FIX = (
    "of Hydra's own values, runtime.cwd, runtime.output_dir, runtime.choices.GROUP and the keys set under `hydra` "
    "are read. Write this one out."
)
_CONTAINER_COST = 5  # against the limit on copies: a value takes far longer to pass through OmegaConf
_NUMBER = re.compile(r"\s*[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|inf)\s*")
_SYNTAX_FIX = r"close each ${ and $<, quote an argument that has brackets (${calc:'(1 + 2) * 3'}), or escape text: \${."


class Grammar:
    """Reads such references for one resolver."""

    def __init__(self, resolver: Resolver) -> None:
        self.resolver, self.sections = resolver, Sections(resolver)
        self._parsed: dict[str, Any] = {}

    def interpret(self, text: str, place: Place) -> Place:
        """The place of what `text`, written at `place`, stands for."""
        parsed = self._parse(text, place)
        try:
            with warnings.catch_warnings(), self.sections.own_errors():
                warnings.filterwarnings("ignore", "In the sequence")  # an empty default, as in ${oc.env:NAME,}
                result = _Visitor(place, self, _whole_reference(parsed)).visit(parsed)
                if isinstance(result, Container):
                    plain = OmegaConf.to_container(result, resolve=True)
                    made = place.holding(Capture().tree(plain, place.origin or UNKNOWN))
                    self.resolver.budget.spend_values(sum(_CONTAINER_COST for _ in walk(made)), place)
                    return made
        except (ConfigError, NeedsBuilding, RecursionError):
            raise
        except Exception as error:
            fix = _SYNTAX_FIX if isinstance(error, (SyntaxError, GrammarParseError)) else "check its arguments."
            if "oc.env" in text and isinstance(error, KeyError):
                fix = "set the variable, or give a default: ${oc.env:NAME,default}."
            raise ConfigError.at(place, f"cannot resolve {place.value!r}. {describe(error)}", fix) from error
        return (
            result
            if isinstance(result, Place)
            else place.holding(Ready(str(result) if isinstance(result, str) else result))
        )

    def _parse(self, text: str, place: Place) -> Any:
        if len(text) > limits.EXPRESSION_LENGTH * 10 or sum(map(text.count, "{[")) > limits.NESTING:
            problem = f"the text has over {limits.NESTING} brackets or {limits.EXPRESSION_LENGTH * 10:,} characters."
            raise ConfigError.at(place, problem, "split it over several keys.")
        self.resolver.budget.spend_grammar(text, place)
        if text not in self._parsed:
            try:
                self._parsed[text] = parse(text)
            except GrammarParseError as error:
                problem = f"cannot read the reference in {place.value!r}: {error}"
                raise ConfigError.at(place, problem, _SYNTAX_FIX) from None
        return self._parsed[text]


def _whole_reference(parsed: Any) -> Any:
    """The parse node of the reference that is the whole text, if one is."""
    text = parsed.getChild(0)
    only = text.getChild(0)
    return only.getChild(0) if text.getChildCount() == 1 and only.getChildCount() else None


class _Visitor(GrammarVisitor):
    """Only the reference that is the whole text can stand for a call; inner ones give plain values."""

    def __init__(self, place: Place, grammar: Grammar, whole: Any) -> None:
        # The callbacks pass the pieces up, to the methods that know which parse node they belong to.
        super().__init__(lambda key, memo: getattr(key, "raw", key), lambda **call: call, None)  # type: ignore[arg-type]
        self.place, self.resolver, self.sections, self.whole = place, grammar.resolver, grammar.sections, whole
        self._within = [""]  # for each open reference, its resolver's name

    def visitInterpolation(self, ctx: Any) -> Any:
        inner = ctx.getChild(0)
        self._within.append(inner.getChild(1).getText() if hasattr(inner, "resolverName") else "")
        value = super().visitInterpolation(ctx)
        self._within.pop()
        if self._within[-1] != "calc":
            return value
        # The value may be a secret from the environment, so the message leaves it out.
        if not _NUMBER.fullmatch(str(value)):
            raise ConfigError.at(
                self.place, f"calc needs numbers, and {ctx.getText()} is not one.", "correct that value."
            )
        return f"({value})"  # or -2 ** 2 would be -4

    def visitInterpolationNode(self, ctx: Any) -> Any:
        return self._key(str(super().visitInterpolationNode(ctx)), ctx)

    def _key(self, path: str, ctx: Any) -> Any:
        if ctx is self.whole:
            return self.resolver.copy(self.resolver.referent(self.place, path), self.place)
        if self._within[-2] not in ("", *_OWN_RESOLVERS):
            return self.sections.argument(self.resolver.referent(self.place, path))
        return self.resolver.operand(self.place, path)

    def visitInterpolationResolver(self, ctx: Any) -> Any:
        call = super().visitInterpolationResolver(ctx)
        name, arguments = call["name"], call["args"]
        if name == "calc":
            return calculate(*arguments)
        if name == "secret":
            (path,) = map(str, arguments)
            return self.resolver.secret(self.place, path)
        if name != "shared" and not self.resolver.may_run:
            raise NeedsBuilding
        if name == "import":
            (path,) = arguments
            return find_target(path, self.place)
        if name == "path.absolute":
            (path,) = map(str, arguments)
            return os.path.abspath(path)
        if name == "shared":
            (path,) = map(str, arguments)
            if ctx is self.whole and shared_path(self.place.value):
                return self.resolver.follow(self.resolver.referent(self.place, path))
            return self.resolver.operand(self.place, path)
        function = BaseContainer._resolvers.get(name)
        if function is None:
            fix = _HYDRA_FIX if name == "hydra" else suggest(name, {*_OWN_RESOLVERS, *BaseContainer._resolvers})
            raise ConfigError.at(self.place, f"there is no resolver {name!r}.", fix)
        result = function(*self._surroundings(function), arguments, call["args_str"])
        is_leaf = isinstance(result, OmegaNode) and not isinstance(result, Container)
        result = result._value() if is_leaf else result
        self.resolver.budget.spend_text(result, self.place)
        return result

    def _surroundings(self, function: Any) -> tuple[Any, Any, Any]:
        """The (root, parent, node) for a resolver. Converting the config is slow, so only those that ask get it."""
        asked = inspect.getclosurevars(function).nonlocals
        if any(asked.get(name) for name in ("pass_root", "pass_parent", "pass_node")):
            return self.sections.around(self.place)
        root = self.sections.blank  # a resolver with `use_cache` keeps its results on the root
        return root, root, root._get_node("value")
