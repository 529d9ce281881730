"""MindSpore's smallest training loop, with every object built from a config."""

import numpy as np
from mindspore import nn
from mindspore.dataset import GeneratorDataset

from neko_cfg import Builder, load_config


def samples():
    generator = np.random.default_rng(0)
    for _ in range(8):
        data = generator.normal(size=10).astype(np.float32)
        yield data, data[:2]


def make_cfg():
    net = nn.Dense(10, 2)  # one call is one object: the optimizer trains the network that the loss sees
    optimizer = nn.Adam(net.trainable_params(), learning_rate="${learning_rate}")
    return dict(
        epochs=10,
        learning_rate=1e-3,
        dataset=GeneratorDataset(samples, column_names=["data", "label"], shuffle=False).batch(4),
        train_step=nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer),
    )


if __name__ == "__main__":
    config = load_config(__file__, overrides=["learning_rate=0.05"])
    build = Builder(config)
    dataset, train_step = build(config.dataset), build(config.train_step)
    for _ in range(config.epochs):
        losses = [float(train_step(batch["data"], batch["label"])) for batch in dataset.create_dict_iterator()]
        print(f"loss {np.mean(losses):.4f}")
