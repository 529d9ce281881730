"""Sort texts into classes: neko-train text_classification.py data=reviews.csv"""

from cfgs.py.train import train_base
from neko_cfg import neko_cfg, ref
from neko_cfg.data import BaseDataset, LengthBucket, Pad, Split, TextSource, Tokenize
from neko_cfg.evaluate import Accuracy, ConfusionMatrix, Evaluator
from neko_cfg.models.text_classifier import TextClassifier
from neko_cfg.models.wrapper import SingleWrapper
from neko_cfg.train.schedules import CosineSchedule


def vocabulary_size(dataset):
    """A run stores this number, so that it can predict without the training texts."""
    return dataset.fitted["Tokenize"].vocab_size


@neko_cfg
def part(texts, train):
    return BaseDataset(batch_size=ref("batch_size"),
        source=Split(data=texts, train=train, valid_fraction=ref("valid_fraction")),
        handler=Tokenize(tokenizer=ref("tokenizer"), max_length=ref("max_length")),
        bucket=LengthBucket(),
        batch_handler=Pad(input=0),
    )


def make_cfg():
    texts = TextSource(data=ref("data"), text=ref("text_column"), label=ref("label_column"))
    training = part(texts, train=True)
    return dict(
        _base_=[train_base],
        data="???",  # a CSV, JSON Lines or Parquet file, or a folder with a subfolder of .txt files for each class
        text_column="text",
        label_column="label",
        tokenizer="words",  # or "characters", "bytes", a tokenizer.json, "hf:OWNER/MODEL"
        max_length=256,  # tokens; the rest of a text is not read
        valid_fraction=0.2,
        batch_size=32,

        model=dict(wrapper=SingleWrapper(
            model=TextClassifier(vocab_size=vocabulary_size(training), num_classes=texts.num_classes),
            key_map_in=("input -> 0", "input_valid -> 1"),
        )),
        data_train=dict(dataset1=training),
        train=dict(train_epochs=4, log_step=100, optimizer=dict(learning_rate=3e-3), lr_scheduler=CosineSchedule()),
        evaluator=Evaluator(
            dataset=part(texts, train=False), metrics=dict(acc=Accuracy(), confusion=ConfusionMatrix()),
        ),
    )
