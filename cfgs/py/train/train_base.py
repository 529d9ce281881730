"""Every key that the trainer reads. A child supplies the model and the data."""

from functools import partial

from mindspore import nn

from neko_cfg.train.loss import CrossEntropyLoss, LossContainer


def make_cfg():
    return dict(
        exp_dir=None,  # runs/<the config's name>
        seed=42,
        device=None,  # MindSpore's choice

        model=dict(name=None, wrapper="???", plugins=None),
        data_train="???",

        train=dict(
            train_epochs=None,  # 10, unless train_steps is set
            train_steps=None,
            optimizer=partial(nn.Adam, learning_rate=1e-3),
            loss=LossContainer(loss=CrossEntropyLoss()),
            phases=None,
            metrics=None,
            lr_scheduler=None,
            wd_scheduler=None,
            gradient_accumulation_steps=1,
            max_grad_norm=None,
            freeze=None,
            layers=None,
            ema_decay=None,
            precision="fp32",
            compile=True,
            quick_layers=True,
            max_skipped_steps=20,
            log_step=20,
            save_step=None,  # after each epoch
            keep_last=2,
            workers=None,  # at most one for each CPU, where they pay
        ),

        evaluator=None,
        hooks=dict(),
    )
