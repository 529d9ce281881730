"""The state of a checkpoint of format 1, in today's form. Its files of weights have not changed."""

from __future__ import annotations

from typing import Any


def upgraded(state: dict[str, Any]) -> dict[str, Any]:
    layout, hooks = state["layout"], dict(state["hooks"])
    epoch, step = divmod(state["step"], layout["steps in an epoch"])
    summary = hooks.pop("summary", {"losses": [], "predictions": []})
    hooks["records"] = {"losses_by_position": summary["losses"], "predictions": summary["predictions"]}
    has_scores = any(name.startswith("eval/") for name in state["latest"])
    progress = {name: state[name] for name in ("step", "epoch", "best_step", "stop_step")}
    phase = {"skipped_steps": state["skipped_steps"], "loss_scale": state["loss_scale"]}
    return {
        "progress": progress | {"scored_step": state["step"] if has_scores else None},
        "recorder": {"latest": state["latest"]},
        "feed": {"epochs": epoch, "steps": step, "steps_per_epoch": layout["steps in an epoch"]},
        "data": {
            "classes": layout["classes"],
            "is_multi_label": state["is_multi_label"],
            "inputs": state["inputs"],
            "format_1_samples": layout["samples in each dataset"],
        },
        "hooks": {"names": [name for name in hooks if name != "json"], "pending": [], "has_switches": False},
        "phase": phase | {"optimization": {"settings_by_position": state["base_rates"]}},
    } | {f"hooks.{name}": content for name, content in hooks.items()}


def forget_scheduled_rates(state: dict[str, Any], overrides: list[str]) -> None:
    """Format 1 cannot tell a rate that a hook set from one that a schedule, now overridden, had reached."""
    if "phase" in state and any("scheduler" in override.partition("=")[0] for override in overrides):
        state["phase"]["optimization"].pop("settings_by_position", None)
