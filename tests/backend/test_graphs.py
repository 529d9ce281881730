import mindspore
import numpy as np
from mindspore.graph.api import ms_compile_cache

from neko_cfg.backend.graphs import Graphs


def test_each_form_is_compiled_once_and_runs_its_own_graph_among_others():
    def scaled(x):
        return x.sum() * x.shape[0], [x + 1]

    def negated(x):
        return -x

    first, second, before = Graphs(scaled), Graphs(negated), len(ms_compile_cache)
    generator = np.random.default_rng(0)
    for length in (2, 3, 2, 3, 2):
        values = generator.integers(9, size=length).astype(np.float32)
        total, (shifted,) = first.run(length, [mindspore.Tensor(values)])
        assert (total.item(), shifted.tolist()) == (values.sum() * length, list(values + 1))
        assert second.run(length, [mindspore.Tensor(values)]).tolist() == list(-values)
    assert len(ms_compile_cache) - before == 4
