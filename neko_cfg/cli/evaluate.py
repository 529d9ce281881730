"""`neko eval`."""

from .arguments import CfgOptions, Checkpoint, Overrides, RunPath


def evaluate(
    run: RunPath, overrides: Overrides = None, checkpoint: Checkpoint = "last", cfg_options: CfgOptions = False
) -> None:
    """Score a trained run with its evaluator.

    \b
    neko eval runs/multi_class --checkpoint best
    """
    from ..runs.wording import format_values
    from ..train import evaluate

    scores = evaluate(run, overrides or (), checkpoint)
    scored = f"step {scores.step}" + (f", {scores.samples:,} samples" if scores.samples else "")
    print(f"{format_values({f'eval/{name}': score for name, score in scores.items()})}  ({scored})")
