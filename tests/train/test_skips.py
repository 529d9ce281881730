"""What is said about an update that was not applied, and when that ends the run."""

import math
from types import SimpleNamespace

import pytest

from neko_cfg.runs.storage import RunError
from neko_cfg.train.phase import Outcome
from neko_cfg.train.phases import Phases


def said(skipped, name="", norm=math.inf, loss_scale=None, total=None):
    phases, lines = Phases.__new__(Phases), []
    phases[name] = SimpleNamespace(skipped_steps=skipped, loss_scale=loss_scale)
    phases._say, phases._settings = lines.append, SimpleNamespace(max_skipped_steps=4)
    phases.explain_skips({name: Outcome({"loss": 2.0}, norm, False, [])}, step=7, total=total)
    return lines


def test_the_first_skip_in_a_row_is_explained_unless_the_loss_scale_expects_it():
    assert said(1) == ["Step 7 is skipped: its gradient is not finite (loss 2)."]
    assert said(1, "critic", norm=1.0)[0].startswith("Step 7 of critic is skipped: batch norm")
    assert said(2) == said(3, norm=1.0) == said(1, loss_scale=object()) == []


@pytest.mark.parametrize("skipped, total", [(4, None), (4, 99), (2, 2)])
def test_too_many_skips_or_a_run_of_nothing_else_end_it(skipped, total):
    with pytest.raises(RunError, match=f"{skipped} steps in a row"):
        said(skipped, total=total)
