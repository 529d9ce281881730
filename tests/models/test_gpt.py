import mindspore
import numpy as np
import pytest
from mindspore import nn

from neko_cfg import ConfigError
from neko_cfg.backend.layers import layers_of
from neko_cfg.backend.tensors import arrays_of, assign, tensors_of
from neko_cfg.models.gpt import GPT
from neko_cfg.models.weights import matching

HEADS, DEPTH, CONTEXT = 2, 2, 6


@pytest.fixture(scope="module")
def network():
    network, generator = GPT(11, CONTEXT, width=8, depth=DEPTH, heads=HEADS, dropout=0.5), np.random.default_rng(0)
    for tensor in tensors_of(network).values():
        assign(tensor, generator.normal(0, 0.6, tensor.shape))
    return network


def by_the_paper(network, ids):
    """The logits for one text, a position and a head at a time."""
    weights = {key: array.astype(np.float64) for key, array in arrays_of(tensors_of(network)).items()}

    def dense(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name, x):
        unit = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
        return unit * weights[f"{name}.gamma"] + weights[f"{name}.beta"]

    table = weights["token_embedding.embedding_table"]
    x = table[ids] + weights["position_embedding.embedding_table"][: len(ids)]
    for block in (f"blocks.{index}" for index in range(DEPTH)):
        parts = np.split(dense(f"{block}.attention.qkv", norm(f"{block}.attention_norm", x)), 3, 1)
        heads = []
        for queries, keys, values in zip(*(np.split(part, HEADS, 1) for part in parts), strict=True):
            shares = [np.exp(keys[: at + 1] @ query / np.sqrt(len(query))) for at, query in enumerate(queries)]
            heads.append([share @ values[: len(share)] / share.sum() for share in shares])
        x = x + dense(f"{block}.attention.output", np.hstack(heads))
        h = dense(f"{block}.mlp.hidden", norm(f"{block}.mlp_norm", x))
        x = x + dense(f"{block}.mlp.output", h / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (h + 0.044715 * h**3))))
    return norm("norm", x) @ table.T


def test_logits_are_those_of_the_architecture_eager_and_compiled(network):
    ids = np.random.default_rng(1).integers(0, 11, (3, 5), np.int32)
    wanted = [by_the_paper(network, row) for row in ids]

    def forward(ids):
        return network(ids)

    for run in (forward, mindspore.jit(forward)):
        np.testing.assert_allclose(run(mindspore.Tensor(ids)).asnumpy(), wanted, atol=1e-4)


def test_a_pattern_picks_the_dense_layers_of_the_attention(network):
    layers = layers_of(network)
    picked = [name for name in matching("*.attention.*", layers) if isinstance(layers[name], nn.Dense)]
    assert picked == [f"blocks.{index}.attention.{name}" for index in range(DEPTH) for name in ("qkv", "output")]


@pytest.mark.parametrize("prompt", [[3], [1, 2, 3, 4], [5, 1, 2, 3, 4, 9, 8, 7]])
def test_greedy_generation_equals_reading_the_last_window_again_for_each_token(network, prompt):
    ids = list(prompt)
    for _ in range(8):
        ids.append(int(by_the_paper(network, ids[-CONTEXT:])[-1].argmax()))
    assert prompt + network.generate(prompt, 8, temperature=0) == ids
    assert prompt + network.generate(prompt, 8, top_k=1) == ids


def test_sampling_follows_the_seed_and_the_tempered_probabilities(network, monkeypatch):
    assert network.generate([1], 9, 5, seed=1) == network.generate([1], 9, 5, seed=1) != network.generate([1], 9, 5)
    logits = by_the_paper(network, [1])[-1]
    order = np.argsort(-logits)
    wanted = np.exp(logits / 2) * np.isin(range(11), order[1:4])
    monkeypatch.setattr(GPT, "_next_logits", lambda *_: logits.copy())
    drawn = network.generate([1], 3000, 2, top_k=3, banned=order[:1])
    np.testing.assert_allclose(np.bincount(drawn, minlength=11) / 3000, wanted / wanted.sum(), atol=0.03)
    assert set(drawn) == set(order[1:4])


def test_generation_stops_before_the_stop_token_and_leaves_the_mode(network):
    free = network.generate([1], 9, 5)
    network.set_train()
    assert network.generate([1], 9, 5, stop=[free[4]]) == free[: free.index(free[4])]
    assert all(layer.training for layer in layers_of(network).values())
    network.set_train(False)


def test_what_does_not_fit_is_refused(network):
    with pytest.raises(ConfigError, match="at most 6 tokens"):
        network(mindspore.Tensor(np.zeros((1, 7), np.int32)))
    with pytest.raises(ConfigError, match="ids from 0 to 10"):
        network.generate([11])
    with pytest.raises(ConfigError, match="a width that the heads divide"):
        GPT(11, width=10, heads=4)
