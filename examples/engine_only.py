"""The config engine with no trainer and no MindSpore: write calls, inherit, override, build."""

from dataclasses import dataclass
from datetime import timedelta

from neko_cfg import instantiate, load_config, neko_cfg, to_dict


@dataclass
class Server:
    host: str
    port: int
    timeout: timedelta


@neko_cfg
def base():
    return dict(port=8000, server=Server("localhost", port="${port}", timeout=timedelta(seconds=5)))


@neko_cfg
def production():
    return dict(_base_=[base], server=dict(host="example.org", timeout=dict(seconds=30)))


if __name__ == "__main__":
    config = load_config(production, overrides=["port=443"])
    print(to_dict(config.server))
    print(instantiate(config.server))
