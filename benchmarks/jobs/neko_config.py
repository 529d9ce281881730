"""The shipped Fashion-MNIST config, around a user's own network."""

from cfgs.py.train.classify import fashion_mnist


def make_cfg():
    return dict(
        _base_=[fashion_mnist],
        network="lenet",
        model=dict(wrapper=dict(model=dict(_replace_=True, _target_="networks.${network}"))),
    )
