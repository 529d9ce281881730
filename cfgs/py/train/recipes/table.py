"""Predict one column of a table from the others: neko-train table.py data=penguins.csv target=species"""

from mindspore import nn

from cfgs.py.train import train_base
from neko_cfg import ref, replace
from neko_cfg.data import BaseDataset, Split, TableSource
from neko_cfg.evaluate import MAE, R2, RMSE, Accuracy, ConfusionMatrix, Evaluator
from neko_cfg.models import TableMLP
from neko_cfg.train.loss import CrossEntropyLoss, LossContainer
from neko_cfg.train.schedules import CosineSchedule


# A run stores the numbers that these functions give, so that it can predict without the table.
def input_width(dataset):
    return len(dataset[0]["input"])


def output_width(rows):
    return len(rows.classes) if rows.classes else 1


def label_mean(rows):
    return 0.0 if rows.classes else float(rows.labels.mean(dtype="float64"))


def label_spread(rows):
    return 1.0 if rows.classes else float(rows.labels.std(dtype="float64")) or 1.0


def batch_size_for(rows):
    """About a hundred steps to an epoch, so that a large table takes little longer than a small one."""
    return min(max(len(rows) // 100, 32), 4096)


def loss_for(rows, spread):
    if rows.classes:
        return LossContainer(CrossEntropyLoss())
    return LossContainer(nn.MSELoss(), weight=spread**-2)


def metrics_for(rows):
    return dict(acc=Accuracy(), confusion=ConfusionMatrix()) if rows.classes else dict(rmse=RMSE(), mae=MAE(), r2=R2())


def rows_to_score(held_out, path, **columns):
    return held_out if path is None else TableSource(path, classify=bool(held_out.classes), **columns)


def make_cfg():
    columns = dict(
        target=ref("target"), ignore=ref("ignore"), categorical=ref("categorical"),
        skip_unlabelled=ref("skip_unlabelled"),
    )
    table = TableSource(path=ref("data"), classify=ref("classify"), scale=True, **columns)
    rows = Split(data=table, train=True, valid_fraction=ref("valid_fraction"))
    held_out = Split(data=table, train=False, valid_fraction=ref("valid_fraction"))
    training = BaseDataset(source=rows, batch_size=ref("batch_size"))
    return dict(
        _base_=[train_base],
        data="???",  # a CSV, Parquet or JSON Lines file
        target="???",  # the column to predict
        classify=None,  # text and two whole numbers are classes; True or False decides for other numbers
        ignore=[],  # columns to leave out, such as an id
        categorical=[],  # columns whose numbers are names, such as a postcode
        skip_unlabelled=False,
        valid_fraction=0.2,
        test_data=None,  # a file to score in place of the rows that are held out
        batch_size=batch_size_for(rows),

        model=dict(wrapper=TableMLP(
            in_features=input_width(training), outputs=output_width(rows), hidden=[128, 128],
            mean=label_mean(rows), spread=label_spread(rows),
        )),
        data_train=dict(dataset1=training),
        train=dict(
            train_epochs=30, loss=replace(loss_for(rows, label_spread(rows))), log_step=200,
            optimizer=dict(learning_rate=3e-3), lr_scheduler=CosineSchedule(),
        ),
        evaluator=Evaluator(
            dataset=BaseDataset(source=rows_to_score(held_out, ref("test_data"), **columns), batch_size=1024),
            metrics=metrics_for(rows),
        ),
    )
