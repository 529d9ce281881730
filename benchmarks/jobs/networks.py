"""The benchmark's networks, written as a user would, with nothing from neko-cfg."""

import numpy as np
import step_data
from mindspore import Parameter, Tensor, nn, ops


def mlp():
    return nn.SequentialCell(nn.Flatten(), nn.Dense(784, 128), nn.ReLU(), nn.Dense(128, 10))


def lenet():
    return nn.SequentialCell(
        *(nn.Conv2d(1, 6, 5, has_bias=True), nn.ReLU(), nn.MaxPool2d(2, 2)),
        *(nn.Conv2d(6, 16, 5, pad_mode="valid", has_bias=True), nn.ReLU(), nn.MaxPool2d(2, 2), nn.Flatten()),
        *(nn.Dense(400, 120), nn.ReLU(), nn.Dense(120, 84), nn.ReLU(), nn.Dense(84, 10)),
    )


def _unit(inputs, outputs, size=3, stride=1):
    return nn.SequentialCell(nn.Conv2d(inputs, outputs, size, stride, "pad", size // 2), nn.BatchNorm2d(outputs))


class Block(nn.Cell):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.first, self.second = _unit(inputs, outputs, 3, outputs // inputs), _unit(outputs, outputs)
        self.skip = nn.Identity() if inputs == outputs else _unit(inputs, outputs, 1, 2)
        self.relu = nn.ReLU()

    def construct(self, x):
        return self.relu(self.second(self.relu(self.first(x))) + self.skip(x))


def resnet20():
    widths = [16] * 4 + [32] * 3 + [64] * 3
    blocks = map(Block, widths, widths[1:])
    return nn.SequentialCell(_unit(1, 16), nn.ReLU(), *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dense(64, 10))


class Attention(nn.Cell):
    def __init__(self, width, heads, time):
        super().__init__()
        self.qkv, self.output = nn.Dense(width, 3 * width), nn.Dense(width, width)
        self.heads, self.dropout = heads, nn.Dropout(p=0.1)
        self.future = Tensor(np.triu(np.full((time, time), -np.inf, np.float32), 1))
        self.compare = ops.BatchMatMul(transpose_b=True)

    def construct(self, x):
        parts = self.qkv(x).reshape(x.shape[0], x.shape[1], 3 * self.heads, -1).transpose(0, 2, 1, 3)
        query, key, value = ops.split(parts, self.heads, 1)
        weights = ops.softmax(self.compare(query * query.shape[-1] ** -0.5, key) + self.future)
        return self.output(ops.bmm(self.dropout(weights), value).transpose(0, 2, 1, 3).reshape(x.shape))


class Residual(nn.SequentialCell):
    def construct(self, x):
        change = x
        for layer in self.cell_list:
            change = layer(change)
        return x + change


class Positions(nn.Cell):
    def __init__(self, time, width):
        super().__init__()
        self.weight = Parameter(ops.zeros((time, width)))

    def construct(self, x):
        return x + self.weight


def gpt(width=128):
    layers = [nn.Embedding(256, width), Positions(64, width)]
    for _ in range(4):
        mlp = nn.Dense(width, 4 * width), nn.GELU(), nn.Dense(4 * width, width)
        for change in ([Attention(width, 4, 64)], mlp):
            layers.append(Residual(nn.LayerNorm((width,), epsilon=1e-5), *change, nn.Dropout(p=0.1)))
    return nn.SequentialCell(*layers, nn.LayerNorm((width,), epsilon=1e-5), nn.Dense(width, 256))


def encoder(width=128):
    layers = nn.TransformerEncoder(nn.TransformerEncoderLayer(width, 4, 4 * width, 0.1, batch_first=True), 4)
    return nn.SequentialCell(nn.Embedding(256, width), layers, nn.Dense(width, 256))


class Recurrent(nn.Cell):
    def __init__(self, width):
        super().__init__()
        self.lstm = nn.LSTM(width, width, 2, batch_first=True)

    def construct(self, x):
        return self.lstm(x)[0]


def lstm(width=128):
    return nn.SequentialCell(nn.Embedding(256, width), Recurrent(width), nn.Dense(width, 256))


def _normalised(inputs, outputs, stride=1):
    return nn.Conv2d(inputs, outputs, 3, stride, "pad", 1), nn.GroupNorm(4, outputs), nn.LeakyReLU(0.1)


class Level(nn.Cell):
    """Of a U-Net: down, through the levels below, and up again."""

    def __init__(self, width, *below):
        super().__init__()
        enlarge = nn.Upsample(scale_factor=2.0, recompute_scale_factor=True)
        self.deeper = nn.SequentialCell(
            *_normalised(width, 2 * width, 2), *below, nn.Conv2d(2 * width, width, 1), enlarge
        )
        self.join = nn.SequentialCell(*_normalised(2 * width, width))

    def construct(self, x):
        return self.join(ops.cat((x, self.deeper(x)), 1))


def unet():
    return nn.SequentialCell(*_normalised(3, 16), Level(16, Level(32)), nn.Conv2d(16, 4, 1))


def _separable(inputs, outputs, stride):
    depthwise = nn.Conv2d(inputs, inputs, 3, stride, "pad", 1, group=inputs), nn.BatchNorm2d(inputs), nn.ReLU6()
    return nn.SequentialCell(*depthwise, nn.Conv2d(inputs, outputs, 1), nn.BatchNorm2d(outputs), nn.ReLU6())


def mobilenet():
    blocks = map(_separable, (32, 64, 128, 128), (64, 128, 128, 256), (1, 2, 1, 2))
    return nn.SequentialCell(_unit(3, 32), *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dense(256, 10))


def with_first_weights(network):
    for parameter in network.trainable_params():
        parameter.set_data(Tensor(step_data.first_weights(parameter.init_data().asnumpy())))
    return network
