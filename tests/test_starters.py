"""What the repository ships beside the package: the starter configs, and the names in the guide for moving."""

import pkgutil
import re

import pytest

from neko_cfg import instantiate, load_config
from neko_cfg.tools import options


@pytest.mark.parametrize("form", ["py", "yaml"])
def test_every_choice_of_the_starter_builds(work, form):
    from mindspore import ops

    starter = work.repository / f"cfgs/{form}/train/classify/multi_class.{form}"
    networks, optimizers = (group.choices for group in options(starter).groups)
    names = []
    for network, optimizer in zip(networks, optimizers, strict=True):
        config = load_config(starter, [f"model.wrapper.model={network}", f"train.optimizer={optimizer}"])
        built = instantiate(config.model.wrapper.model)
        assert built(ops.ones((2, 1, 8, 8))).shape == (2, 10)
        names += [type(built).__name__, type(instantiate(config.train.optimizer)(built.trainable_params())).__name__]
    assert names == ["MLP", "Adam", "ResNet", "AdamWeightDecay", "SmallConvNet", "SGD"]


def test_the_names_that_the_guide_for_moving_gives_exist(work):
    page = (work.repository / "docs/moving.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `rainbowneko[\w.]+` \| (.*) \| `(neko_cfg[\w.]*)` \|$", page, re.MULTILINE)
    names = [f"{module}.{name}" for listed, module in rows for name in re.findall(r"`(\w+)`", listed)]
    names += re.findall(r"`(neko_cfg(?:\.\w+)+)", page)
    assert len(names) > 30 and all(map(pkgutil.resolve_name, names))
