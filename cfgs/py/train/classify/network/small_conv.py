from neko_cfg.models import SmallConvNet


def make_cfg():
    return SmallConvNet(num_classes=10)
