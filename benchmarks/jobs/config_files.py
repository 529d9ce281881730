"""One config in each system's own idiom: a base of `calls` calls, and two children that edit parts of it."""

PARTS = """
from dataclasses import dataclass

@dataclass
class Layer:
    width: int
    scale: float
    bias: bool = True

@dataclass
class Activation:
    slope: float

@dataclass
class Block:
    name: str
    layer: Layer
    activation: Activation
"""


def write_files(system, folder, name, calls):
    (folder / "parts.py").write_text(PARTS)
    blocks = range(calls // 3)
    texts = _WRITERS[system](name, blocks, blocks[::4], blocks[::10])
    for level, text in zip(("base", "middle", "child"), texts, strict=True):
        (folder / f"{name}_{level}.{'yaml' if system in ('neko-yaml', 'hydra') else 'py'}").write_text(text)


def _lines(template, numbers):
    return "".join(template.replace("#", str(number)) + "\n" for number in numbers)


def _calls(scale, blocks):
    line = f"b#=Block(name='b#', layer=Layer(width=#, scale={scale}, bias=False), activation=Activation(slope=0.1)),"
    return _lines(" " * 8 + line, blocks)


_WIDER, _STEEPER = "    b#=dict(layer=dict(width=-#)),", "    b#=dict(activation=dict(slope=0.2)),"


def _neko_python(name, blocks, wider, steeper):
    head = "def make_cfg():\n    return dict("
    return (
        f"from parts import *\n{head}scale=1.0, blocks=dict(\n{_calls(repr('${scale}'), blocks)}))",
        f"import {name}_base\n{head}_base_=[{name}_base], blocks=dict(\n{_lines(_WIDER, wider)}))",
        f"import {name}_middle\n{head}_base_=[{name}_middle], scale=2.0, blocks=dict(\n{_lines(_STEEPER, steeper)}))",
    )


def _yaml(parent):
    def write(name, blocks, wider, steeper):
        block = (
            "  b#:\n    _target_: parts.Block\n    name: b#\n"
            "    layer:\n      _target_: parts.Layer\n      width: #\n      scale: ${scale}\n      bias: false\n"
            "    activation:\n      _target_: parts.Activation\n      slope: 0.1"
        )
        return (
            "scale: 1.0\nblocks:\n" + _lines(block, blocks),
            parent % f"{name}_base" + "\nblocks:\n" + _lines("  b#:\n    layer:\n      width: -#", wider),
            parent % f"{name}_middle"
            + "\nscale: 2.0\nblocks:\n"
            + _lines("  b#:\n    activation:\n      slope: 0.2", steeper),
        )

    return write


def _mmengine(name, blocks, wider, steeper):
    # It has no references that follow a child's value, so its job is a little smaller.
    block = "    b#=dict(type='Block', name='b#', layer=dict(type='Layer', width=#, scale=scale, bias=False),"
    block += " activation=dict(type='Activation', slope=0.1)),"
    return (
        f"scale = 2.0\nblocks = dict(\n{_lines(block, blocks)})",
        f"_base_ = ['{name}_base.py']\nblocks = dict(\n{_lines(_WIDER, wider)})",
        f"_base_ = ['{name}_middle.py']\nblocks = dict(\n{_lines(_STEEPER, steeper)})",
    )


def _functions(imports, decorator, recipe):
    def write(name, blocks, wider, steeper):
        def child(parent, scale, edits):
            call = f"{name}_{parent}.make{recipe if parent == 'base' else ''}({scale})"
            return f"import {name}_{parent}\ndef make(scale=1.0):\n    blocks = {call}\n{edits}    return blocks"

        return (
            f"from parts import *\n{imports}\n{decorator}\n"
            f"def make(scale):\n    return dict(\n{_calls('scale', blocks)})",
            child("base", "scale", _lines("    blocks['b#'].layer.width = -#", wider)),
            child("middle", "2.0", _lines("    blocks['b#'].activation.slope = 0.2", steeper)),
        )

    return write


def _fiddle(name, blocks, wider, steeper):
    # A dict display, since auto_config would defer a call of dict.
    write = _functions("from fiddle.experimental import auto_config", "@auto_config.auto_config", ".as_buildable")
    base, middle, child = write(name, blocks, wider, steeper)
    base = base.replace("return dict(", "return {").replace("        b", "        'b").replace("=Block(", "': Block(")
    return base.removesuffix(")") + "    }", middle, child


_WRITERS = {
    "neko-py": _neko_python,
    "neko-yaml": _yaml("_base_: [%s.yaml]"),
    "hydra": _yaml("defaults: [%s, _self_]"),
    "mmengine": _mmengine,
    "fiddle": _fiddle,
    "plain": _functions("", "", ""),
}
