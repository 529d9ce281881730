"""A sweep from its options to its table."""

from __future__ import annotations

import dataclasses
import shlex
from collections.abc import Sequence

from ...config.errors import ConfigError
from ...config.secrets import redact
from ..comparison import Comparison
from ..signals import INTERRUPTED
from ..summary import Ranking, Summary
from ..wording import format_value
from .axes import combinations, ranges
from .processes import Launcher, ThisMachine
from .schedule import Grid, Scheduler
from .search import Search
from .slurm import Slurm
from .variants import Planner, Program, Variant

DEFAULT_TRIALS, MOST_SLURM_JOBS = 20, 256


@dataclasses.dataclass
class SweepOptions:
    """As on the command line."""

    axes: Sequence[str] = ()
    paired: bool = False
    searches: Sequence[str] = ()
    trials: int | None = None
    jobs: int | None = None
    slurm: str | None = None

    def check(self) -> None:
        if self.paired and not self.axes:
            raise ConfigError("--zip has nothing to pair.", fix="add --sweep key=a,b.")
        if self.axes and self.searches:
            raise ConfigError("--sweep and --search do not mix.", fix="in a search, list values as 'key=choice(a,b)'.")
        if self.trials is not None and not self.searches:
            raise ConfigError("--trials has nothing to search.", fix="add --search 'key=log(1e-4,1e-1)'.")
        if self.jobs is not None and not self:
            raise ConfigError("--jobs has only one run to make.", fix="add --sweep or --search.")
        if any(count is not None and count < 1 for count in (self.jobs, self.trials)):
            raise ConfigError("jobs and trials must be at least 1.", fix="raise the number.")

    def __bool__(self) -> bool:
        return bool(self.axes or self.searches or self.slurm is not None)


class Sweep:
    """Making one checks all its variants, and fixes their configs in their folders."""

    def __init__(self, program: Program, overrides: Sequence[str], options: SweepOptions) -> None:
        options.check()
        self._planner = planner = Planner(program, overrides)
        slurm = None if options.slurm is None else Slurm(options.slurm)
        self._grid: Grid
        if options.searches:
            self._grid = search = Search(planner, ranges(options.searches), options.trials or DEFAULT_TRIALS)
            root = search.root
        else:
            planned = planner.plan_all(combinations(list(options.axes), options.paired))
            root = planner.root(planned)
            self._grid = Grid([planner.fix(each, root) for each in planned])
        slots = min(options.jobs or (MOST_SLURM_JOBS if slurm and not options.searches else 1), self._grid.total)
        if slurm:
            slurm.prepare(program.command, planner.secret_overrides, slots, root)
        launcher: Launcher = slurm or ThisMachine(program.command, planner.secret_overrides, slots)
        self._scheduler = Scheduler(self._grid, launcher)

    def run(self) -> list[Variant]:
        self._scheduler.run()
        return self._grid.variants

    @property
    def exit_status(self) -> int:
        """In a search some trials may fail, as long as one finishes."""
        if self._scheduler.is_interrupted:
            return INTERRUPTED
        if isinstance(self._grid, Search):
            return int(self._grid.best() is None)
        return int(any(variant.status == "failed" for variant in self._grid.variants))

    def report(self) -> str:
        """The table of `neko compare`, and what to do next."""
        grid, program = self._grid, self._planner.program
        ranking: Ranking | None = grid.ranking if isinstance(grid, Search) else program.ranking
        variants = {variant.folder.path: variant for variant in reversed(grid.variants) if variant.folder.exists()}
        runs = [Summary(variant.folder) for variant in reversed(variants.values())]
        statuses = {path: variant.status for path, variant in variants.items() if variant.status != "waiting"}
        lines = [str(Comparison(runs, ranking, statuses))]
        if numbers := [getattr(running.job, "number", "") for running in self._scheduler.running.values()]:
            lines.append(f"\nThe jobs go on. The same command waits for them again; or: scancel {' '.join(numbers)}")
        elif self._scheduler.is_interrupted:
            lines.append("\nInterrupted. The same command goes on from here.")
        if isinstance(grid, Search) and ranking and (best := grid.best()):
            overrides = [*self._planner.overrides, *best[0].overrides]
            command = shlex.join(redact(word, overrides=overrides, mask="...") for word in [*program.typed, *overrides])
            lines += [f"\nThe best trial has {ranking.metric} {format_value(best[1])}. To repeat it:", f"  {command}"]
        return "\n".join(lines)
