"""The best stock set-up, or the eager loop: stock_mindspore.py graph|eager NETWORK EPOCHS FOLDER"""

import json
import sys

import mindspore
import networks
import numpy as np
from mindspore import dataset, nn

mode, name, epochs, folder = sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4]
mindspore.set_seed(42)
mindspore.set_context(mode=mindspore.GRAPH_MODE if mode == "graph" else mindspore.PYNATIVE_MODE)


def native(usage, batch_size):
    data = dataset.FashionMnistDataset(folder, usage, shuffle=usage == "train", num_parallel_workers=1)
    data = data.map(dataset.vision.ToTensor(), "image", num_parallel_workers=1)
    data = data.map(dataset.transforms.TypeCast(mindspore.int32), "label", num_parallel_workers=1)
    return data.batch(batch_size, drop_remainder=True)


def generated():
    images = np.fromfile(f"{folder}/train-images-idx3-ubyte", np.uint8, offset=16).reshape(-1, 1, 28, 28)
    labels = np.fromfile(f"{folder}/train-labels-idx1-ubyte", np.uint8, offset=8).astype(np.int32)
    for index in np.random.permutation(len(labels)):
        yield images[index].astype(np.float32) / 255, labels[index]


network = getattr(networks, name)()
loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
optimizer = nn.Adam(network.trainable_params(), 1e-3)
model = mindspore.train.Model(network, loss, optimizer, metrics={"acc"})
if mode == "graph":
    model.train(epochs, native("train", 64), dataset_sink_mode=False)
else:
    step = nn.TrainOneStepCell(nn.WithLossCell(network, loss), optimizer).set_train()
    batches = dataset.GeneratorDataset(generated, ["data", "label"], shuffle=False).batch(64, drop_remainder=True)
    for _ in range(epochs):
        for batch in batches.create_dict_iterator():
            step(batch["data"], batch["label"])
print(json.dumps({"accuracy": float(model.eval(native("test", 250))["acc"])}))
