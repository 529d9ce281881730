"""A hook that says when the first step ended."""

import time

from neko_cfg.train import Hook


class Clock(Hook):
    def after_train_step(self, trainer):
        print(f"first step at {time.time()}", flush=True)
