"""The commands that work on configs and build nothing."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import neko_cfg

from .arguments import CfgOptions, ConfigPath, Key, Overrides
from .completion import complete_override, is_override
from .failures import MISTAKE, users_frames, without_secrets


def check(
    arguments: Annotated[list[str], Argument(metavar="CONFIG... [KEY=VALUE]", autocompletion=complete_override)],
    cfg_options: CfgOptions = False,
) -> None:
    """Report every problem in each config, without building anything.

    \b
    neko check cfgs/py/train/classify/*.py
    neko check my_config.py train.train_epochs=3
    """
    from ..tools import checked

    overrides = list(filter(is_override, arguments))
    configs = [text for text in arguments if text not in overrides]
    if not configs:
        raise neko_cfg.ConfigError("no config is given.", fix="write neko check CONFIG.")
    total = 0
    for config in configs:
        problems, notes = checked(config, overrides)
        total += len(problems)
        print(f"{config}: {len(problems) or 'no'} problem{'s' * (len(problems) != 1)}")
        for note in notes:
            print(f"  Note: {note}")
        for problem in problems:
            print(without_secrets("".join([f"\n{problem}\n", *users_frames(problem.__cause__)[1:]])), end="")
    sys.exit(MISTAKE if total else 0)


def show(
    config: ConfigPath,
    overrides: Overrides = None,
    format: Annotated[Literal["tree", "py", "yaml", "json"], Option("--format", "-f")] = "tree",
    choices: Annotated[bool, Option("--choices", help="List the groups and their choices instead.")] = False,
    cfg_options: CfgOptions = False,
) -> None:
    """Print the merged config. The py and yaml forms load again.

    \b
    neko show cfgs/py/train/classify/multi_class.py seed=1
    neko show old_mmcv_config.py --format py > new_config.py
    neko show cfgs/py/train/classify/multi_class.py --choices
    """
    from ..tools import options

    if choices:
        print(options(config, overrides or ()).choices_table() or "It has no groups.\n", end="")
    else:
        print(neko_cfg.show(config, overrides or (), format), end="")


def explain(config: ConfigPath, key: Key, overrides: Overrides = None, cfg_options: CfgOptions = False) -> None:
    """Show each value that a key has had, and who set it.

    \b
    neko explain cfgs/py/train/classify/multi_class.py train.train_epochs
    """
    print(neko_cfg.explain(config, key, overrides or ()))


def diff(first: Annotated[Path, Argument(metavar="A")], second: Annotated[Path, Argument(metavar="B")]) -> None:
    """Compare two configs or run folders by key path.

    \b
    neko diff runs/multi_class runs/multi_class-2
    """
    print("\n".join(map(str, neko_cfg.diff(first, second))) or "No differences.")


def list_names(
    kind: Annotated[str | None, Argument(metavar="KIND")] = None,
    imports: Annotated[list[str] | None, Option("--import", help="A module that registers names.")] = None,
) -> None:
    """List the registered names, with their signatures.

    \b
    neko list loss
    neko list models --import my_networks
    """
    from ..config.signatures import signature_of
    from ..registry import table

    neko_cfg.Builder({"custom_imports": imports})
    for each in [kind] if kind else table.kinds():
        names = table.names(each)
        print(f"{each}:" if names else f"{each}: (none)")
        for name in sorted(names):
            signature = signature_of(names[name]())
            parameters = (
                [str(part.replace(annotation=part.empty)) for part in signature.parameters.values()]
                if signature
                else ["..."]
            )
            print(f"  {name}({', '.join(parameters)})")


def init(folder: Annotated[Path, Argument(metavar="FOLDER")] = Path()) -> None:
    """Write the starter cfgs/ into a folder. A file that exists is left alone.

    \b
    neko init
    neko-train cfgs/py/train/classify/multi_class.py
    """
    package = Path(neko_cfg.__file__).parent
    # A wheel carries them inside the package; a checkout has them beside it.
    starters = next(path for path in (package / "starter_cfgs", package.parent / "cfgs") if path.is_dir())
    for source in sorted(path for path in starters.rglob("*") if path.suffix in (".py", ".yaml")):
        target = folder / "cfgs" / source.relative_to(starters)
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with target.open("xb") as stream:
                stream.write(source.read_bytes())
            print(f"wrote {target}")
        except FileExistsError:
            print(f"kept  {target}")
    print("Next: neko-train cfgs/py/train/classify/multi_class.py")
