"""Learn to continue a text: neko-train language_model.py data=book.txt

It trains a small GPT or, with pretrained=hf:distilbert/distilgpt2, adapts that model by LoRA.
"""

from cfgs.py.train import train_base
from neko_cfg import ConfigError, neko_cfg, ref
from neko_cfg.data import BaseDataset, Pad, Split, TextSource, Tokenize
from neko_cfg.data.text import vocabulary_size
from neko_cfg.evaluate import Evaluator, Perplexity
from neko_cfg.models import GPT, LoRA, gpt2
from neko_cfg.train.loss import CrossEntropyLoss
from neko_cfg.train.schedules import CosineSchedule


# These choose when the run is built, so that they follow an override of `pretrained`.
def tokenizer_for(tokenizer, pretrained):
    if pretrained and tokenizer in ("bytes", "characters", "words"):
        raise ConfigError(f"{pretrained} cannot read {tokenizer}.", fix="leave out `tokenizer`, to use its own.")
    return tokenizer or pretrained or "bytes"


def network(pretrained, vocab_size, context, width, depth):
    return gpt2(pretrained=pretrained) if pretrained else GPT(vocab_size, context, width, depth)


def adapter(pretrained):
    return LoRA(layers="*.attention.*", rank=8, alpha=16) if pretrained else None


def either(pretrained, anew, adapting):
    return adapting if pretrained else anew


@neko_cfg
def part(windows, tokenizer, train):
    return BaseDataset(batch_size=ref("batch_size"),
        source=Split(data=windows, train=train, valid_fraction=ref("valid_fraction"), order=True),
        handler=Tokenize(tokenizer=tokenizer, next_token=True),
        batch_handler=Pad(size=ref("context"), input=0, label=-100),
    )


def make_cfg():
    tokenizer = tokenizer_for(ref("tokenizer"), ref("pretrained"))
    windows = TextSource(data=ref("data"), window=ref("context"), tokenizer=tokenizer)
    training = part(windows, tokenizer, train=True)
    return dict(
        _base_=[train_base],
        data="???",  # a text file, or a folder of them
        pretrained=None,  # "hf:OWNER/MODEL" or a folder, with a model of GPT-2's kind
        tokenizer=None,  # the pretrained model's, else "bytes"; or "characters", "words", a tokenizer.json, "hf:..."
        context=64,  # tokens that the model reads at once
        valid_fraction=0.1,  # the end of the text
        batch_size=either(ref("pretrained"), anew=16, adapting=4),

        model=dict(
            wrapper=network(ref("pretrained"), vocabulary_size(training), ref("context"), width=96, depth=2),
            plugins=dict(lora=adapter(ref("pretrained"))),
        ),
        data_train=dict(dataset1=training),
        train=dict(
            train_steps=either(ref("pretrained"), anew=1000, adapting=100),
            loss=dict(loss=CrossEntropyLoss(class_axis=-1)),
            optimizer=dict(learning_rate=either(ref("pretrained"), anew=5e-3, adapting=1e-3)),
            lr_scheduler=CosineSchedule(warmup_steps=20),
            max_grad_norm=1.0,
            log_step=50,
        ),
        evaluator=Evaluator(dataset=part(windows, tokenizer, train=False), metrics=dict(ppl=Perplexity())),
    )
