"""Sort texts into classes: neko-train text_classification.py data=reviews.csv"""

from cfgs.py.train import train_base
from neko_cfg import neko_cfg, ref
from neko_cfg.data import BaseDataset, LengthBucket, Pad, Split, TextSource, Tokenize
from neko_cfg.data.text import vocabulary_size
from neko_cfg.evaluate import Accuracy, ConfusionMatrix, Evaluator
from neko_cfg.models.text_classifier import TextClassifier
from neko_cfg.models.wrapper import SingleWrapper
from neko_cfg.train.schedules import CosineSchedule


def texts_to_score(held_out, path, **columns):
    return held_out if path is None else TextSource(path, **columns)


@neko_cfg
def dataset(texts):
    return BaseDataset(batch_size=ref("batch_size"),
        source=texts,
        handler=Tokenize(tokenizer=ref("tokenizer"), max_length=ref("max_length")),
        bucket=LengthBucket(),
        batch_handler=Pad(input=0),
    )


def make_cfg():
    columns = dict(text=ref("text_column"), label=ref("label_column"))
    texts = TextSource(data=ref("data"), **columns)
    training = dataset(Split(data=texts, train=True, valid_fraction=ref("valid_fraction")))
    held_out = Split(data=texts, train=False, valid_fraction=ref("valid_fraction"))
    return dict(
        _base_=[train_base],
        data="???",  # a CSV, JSON Lines or Parquet file, or a folder with a subfolder of .txt files for each class
        text_column="text",
        label_column="label",
        tokenizer="words",  # or "characters", "bytes", a tokenizer.json, "hf:OWNER/MODEL"
        max_length=256,  # tokens; the rest of a text is not read
        valid_fraction=0.2,
        test_data=None,  # a file or a folder to score in place of the texts that are held out
        batch_size=32,

        model=dict(wrapper=SingleWrapper(
            model=TextClassifier(vocab_size=vocabulary_size(training), num_classes=texts.num_classes),
            key_map_in=("input -> 0", "input_valid -> 1"),
        )),
        data_train=dict(dataset1=training),
        train=dict(train_epochs=4, log_step=100, optimizer=dict(learning_rate=3e-3), lr_scheduler=CosineSchedule()),
        evaluator=Evaluator(
            dataset=dataset(texts_to_score(held_out, ref("test_data"), **columns)),
            metrics=dict(acc=Accuracy(), confusion=ConfusionMatrix()),
        ),
    )
