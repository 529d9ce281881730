from neko_cfg.models import resnet20


def make_cfg():
    return resnet20(num_classes=10, in_channels=1)
