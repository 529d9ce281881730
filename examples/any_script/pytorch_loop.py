"""A plain PyTorch loop with a command line, run folders, resuming and sweeps. It needs only neko-cfg-lite and torch.

python pytorch_loop.py optimizer.lr=3e-3
python pytorch_loop.py --sweep width=4,32 --sweep seed=1,2,3 --jobs 2
python pytorch_loop.py --resume runs/pytorch_loop epochs=30
"""

import torch
from torch.nn.functional import cross_entropy

from neko_cfg import instantiate, main


def points(count, seed):
    """Points of a plane, labelled by whether they lie inside a circle."""
    inputs = torch.randn(count, 2, generator=torch.Generator().manual_seed(seed))
    return inputs, (inputs.norm(dim=1) < 1.2).long()


@main("pytorch_config.py", maximize="accuracy")
def fit(config, run):
    """Train a small network to tell the inside of a circle from the outside."""
    torch.manual_seed(config.seed)
    network = instantiate(config.network)
    optimizer = instantiate(config.optimizer)(network.parameters())
    (inputs, labels), (test_inputs, test_labels) = points(2000, seed=1), points(500, seed=2)

    checkpoint, done = run.path / "checkpoint.pt", 0
    if checkpoint.exists():
        state = torch.load(checkpoint)
        network.load_state_dict(state["network"])
        # Only its moments: the rate is the config's, which an override may have changed.
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state["optimizer"]["state"]})
        torch.set_rng_state(state["random"])
        done = state["epoch"]

    for epoch in range(done + 1, config.epochs + 1):
        for batch in torch.randperm(len(inputs)).split(config.batch_size):
            loss = cross_entropy(network(inputs[batch]), labels[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        with torch.no_grad():
            accuracy = (network(test_inputs).argmax(dim=1) == test_labels).float().mean()
        run.log(dict(loss=loss, accuracy=accuracy), step=epoch)

        state = dict(network=network.state_dict(), optimizer=optimizer.state_dict(), random=torch.get_rng_state())
        torch.save(dict(state, epoch=epoch), unfinished := checkpoint.with_suffix(".tmp"))
        unfinished.replace(checkpoint)  # so that an interruption leaves a whole file


if __name__ == "__main__":
    fit()
