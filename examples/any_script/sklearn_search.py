"""A search for a scikit-learn classifier, on the digits that come with that library.

python sklearn_search.py svc.C=10
python sklearn_search.py --search 'svc.C=log(0.1,100)' --search 'svc.gamma=log(1e-4,1e-1)' --trials 20
"""

from sklearn.datasets import load_digits
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from neko_cfg import Builder, main, neko_cfg


@neko_cfg
def defaults():
    return dict(
        seed=0,
        scaler=StandardScaler(),
        svc=SVC(C=1.0, gamma=0.01),
        folds=StratifiedKFold(n_splits=3, shuffle=True, random_state="${seed}"),
    )


@main(defaults, maximize="accuracy")
def fit(config):
    """Cross-validate a support vector classifier on handwritten digits."""
    build = Builder(config)
    model = make_pipeline(build(config.scaler), build(config.svc))
    scores = cross_val_score(model, *load_digits(return_X_y=True), cv=build(config.folds))
    return dict(accuracy=scores.mean())


if __name__ == "__main__":
    fit()
