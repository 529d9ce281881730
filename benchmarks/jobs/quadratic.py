"""A script that costs nothing itself, and its config."""

import neko_cfg


def make_cfg():
    return dict(x=0.0)


if __name__ == "__main__":

    @neko_cfg.main(__file__)
    def fit(config, run):
        for step in range(100):
            run.log(dict(loss=(config.x - 3) ** 2 + 1 / (step + 1)), step=step)
        return dict(loss=(config.x - 3) ** 2)

    fit()
