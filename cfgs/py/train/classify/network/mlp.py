from neko_cfg.models import MLP


def make_cfg():
    return MLP(in_features=64, num_classes=10, hidden=[128])
