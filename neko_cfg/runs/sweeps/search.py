"""A search: Optuna picks each trial's values from how the earlier ones did, and prunes those that fall behind."""

from __future__ import annotations

import math
import time
import warnings
from typing import Any

from ...config.errors import ConfigError
from ...config.extras import require
from ..comparison import require_score
from ..folder import RunFolder
from ..settings import short_digest
from ..summary import Ranking, Summary
from .axes import Range
from .schedule import Grid
from .variants import Planner, Variant, locked

RANDOM_TRIALS = 5  # before the sampler and the pruner go by the results

_WATCHING_SECONDS = 0.25
_RANKING_FIX = "name the score: --maximize NAME or --minimize NAME."


class Search(Grid):
    """The study minimises, so it holds the negative of a score for which higher is better."""

    def __init__(self, planner: Planner, ranges: list[Range], trials: int) -> None:
        super().__init__([])
        self._optuna = optuna = require("optuna", "--search")
        self._planner, self._ranges, self.total, self.ranking = planner, ranges, trials, planner.program.ranking
        firsts = [each.extremes[0] for each in ranges]
        corners = [(*firsts[:i], other, *firsts[i + 1 :]) for i, each in enumerate(ranges) for other in each.extremes]
        planned = planner.plan_all(dict.fromkeys(corners))
        if not (self.ranking or planner.program.can_rank(planned[0].config)):
            raise ConfigError("the search has no score to go by.", fix=_RANKING_FIX)
        self._modules = {path: digest for each in planned for path, digest in each.modules.items()}
        self.root = planner.root(planned)
        # Other ranges, another config or other code make another study, since the old results say nothing of those.
        self._name = short_digest(repr([ranges, self.ranking, [each.digest for each in planned]]))
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._trials: list[Any] = []  # Optuna's, in the order of `variants`; None for one that has ended
        self._watched: dict[int, tuple[float, int]] = {}  # when each was last looked at, and how many scores it had
        with locked(self.root):
            journal = str(self.root / "search.journal")
            lock = optuna.storages.journal.JournalFileOpenLock(journal)
            self._storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(journal, lock))
            while self._had_other_data():
                self._name = short_digest(self._name)
            self._catch_up()

    def _had_other_data(self) -> bool:
        study = self._optuna.create_study(storage=self._storage, study_name=self._name, load_if_exists=True)
        names = (trial.user_attrs.get("folder", "refused") for trial in study.get_trials(deepcopy=False))
        return any(self._planner.data.differs_for(RunFolder(self.root / name)) for name in names)

    def _study(self) -> Any:
        """Seeded by the number of trials, so that a search goes the same way whether or not it was interrupted."""
        with warnings.catch_warnings(action="ignore"):  # some releases call constant_liar experimental
            sampler = self._optuna.samplers.TPESampler(
                seed=len(self._trials), n_startup_trials=RANDOM_TRIALS, constant_liar=True
            )
        pruner = self._optuna.pruners.MedianPruner(n_startup_trials=RANDOM_TRIALS, n_warmup_steps=2)
        return self._optuna.load_study(study_name=self._name, storage=self._storage, sampler=sampler, pruner=pruner)

    def _catch_up(self) -> None:
        """Take in the trials of earlier searches, and of any that runs beside this one."""
        study = self._study()
        for stored in study.get_trials(deepcopy=False)[len(self._trials) :]:
            study_id = self._storage.get_study_id_from_name(self._name)
            trial_id = self._storage.get_trial_id_from_study_id_trial_number(study_id, stored.number)
            if not stored.state.is_finished():
                self._open(self._optuna.Trial(study, trial_id))
                continue
            folder = RunFolder(self.root / stored.user_attrs.get("folder", "refused"))
            status = {"COMPLETE": "skipped", "PRUNED": "pruned"}.get(stored.state.name, "failed")
            self._trials.append(None)
            self.variants.append(Variant(tuple(stored.user_attrs.get("overrides", ())), folder, status))
            self.ranking = self.ranking or (Summary(folder).ranking if folder.exists() else None)

    def add(self) -> bool:
        known = len(self._trials)
        if known < self.total:
            with locked(self.root):
                self._catch_up()
                if len(self._trials) == known:
                    self._open(self._study().ask())
        return len(self._trials) > known

    def _open(self, trial: Any) -> None:
        overrides = tuple(each.drawn(trial) for each in self._ranges)
        trial.set_user_attr("overrides", overrides)
        self._trials.append(trial)
        try:
            planned = self._planner.plan(overrides)
        except ConfigError as error:  # the ends of each range are sound, but this mixture is not
            print(f"\n[{trial.number + 1}/{self.total}] {' '.join(overrides)}\nError: {error}", flush=True)
            self.variants.append(Variant(overrides, RunFolder(self.root / "refused"), "failed"))
            trial.study.tell(trial, state=self._optuna.trial.TrialState.FAIL)
            return
        if changed := [path for path, digest in planned.modules.items() if self._modules.get(path, digest) != digest]:
            problem = f"{', '.join(changed)} has changed since the search began."
            raise ConfigError(problem, fix="undo that to go on with this search, or run it again for a new one.")
        self.variants.append(self._planner.fix(planned, self.root))
        trial.set_user_attr("folder", self.variants[-1].folder.path.name)
        self.open.append(trial.number)

    def should_prune(self, number: int) -> bool:
        looked, reported = self._watched.get(number, (-math.inf, 0))
        if self.ranking is None or time.monotonic() - looked < _WATCHING_SECONDS:
            return False
        return self._report(number, self.ranking) > reported and bool(self._trials[number].should_prune())

    def _report(self, number: int, ranking: Ranking) -> int:
        """Trials are compared after equally many evaluations, since their steps may be of different sizes."""
        curve = Summary(self.variants[number].folder).curve(ranking.metric)
        with warnings.catch_warnings(action="ignore"):  # a resumed trial has reported its first scores before
            for count in range(self._watched.get(number, (0, 0))[1], len(curve)):
                self._trials[number].report(ranking.cost(curve[count][1]), count + 1)
        self._watched[number] = time.monotonic(), len(curve)
        return len(curve)

    def end(self, number: int, status: str) -> None:
        super().end(number, status)
        trial, states, run = self._trials[number], self._optuna.trial.TrialState, Summary(self.variants[number].folder)
        self.ranking = self.ranking or run.ranking
        if status == "interrupted" or trial.study.get_trials(deepcopy=False)[number].state.is_finished():
            return  # it stays open for the next search, or the one beside this has told of it
        if status in ("failed", "pruned"):
            trial.study.tell(trial, state=states.FAIL if status == "failed" else states.PRUNED)
            return
        if self.ranking is None:
            raise ConfigError(f"{run.folder} names no best score.", fix=_RANKING_FIX)
        require_score(self.ranking.metric, [run])
        self._report(number, self.ranking)
        trial.study.tell(trial, self.ranking.cost(run.best(self.ranking)))

    def best(self) -> tuple[Variant, float] | None:
        """The best trial that has finished, with its score."""
        ranking = self.ranking
        if ranking is None:
            return None
        scored = [(variant, Summary(variant.folder).best(ranking)) for variant in self.variants if variant.result]
        ranked = [(variant, score) for variant, score in scored if score is not None]
        return min(ranked, key=lambda pair: ranking.cost(pair[1]), default=None)
