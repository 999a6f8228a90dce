"""`leanforest demo`: selection on simulated data with a known truth."""

from argparse import Namespace

from sklearn.metrics import root_mean_squared_error

import leanforest


def run(options: Namespace) -> None:
    seed = options.seed
    data = leanforest.datasets.make_correlated_friedman(as_frame=True, random_state=seed)
    X, y, n_train = data.data, data.target, 750
    print(f"Simulated {len(X):,} rows of {X.shape[1]} features: x1 to x5 are true, each c is")
    print(f"derived from one of them, and each z is noise. Training on {n_train} rows.\n")
    lean = leanforest.RegularizedForestRegressor(random_state=seed).fit(X[:n_train], y[:n_train])
    plain = leanforest.RandomForestRegressor(random_state=seed).fit(X[:n_train], y[:n_train])

    print("Selected, in order of entry:")
    found = set()
    for name in lean.selected_features_:
        position = X.columns.get_loc(name)
        kind, parent = data.kind[position], data.parent[position]
        print(f"  {name:4} {f'derived from {X.columns[parent]}' if kind == 'derived' else kind}")
        if kind != "noise":
            found.add(parent)
    print(f"That covers {len(found)} of the 5 true signals.\n")

    print(f"RMSE on the {len(X) - n_train} held-out rows:")
    for label, model, columns in (
        ("regularized forest", lean, lean.selected_features_),
        ("plain forest", plain, X.columns),
    ):
        error = root_mean_squared_error(y[n_train:], model.predict(X[n_train:][columns]))
        print(f"  {label:18} {len(columns):3} features  {error:.2f}")
