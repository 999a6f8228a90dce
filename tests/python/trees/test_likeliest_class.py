"""`predict` finds the likeliest class a band of rows at a time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.special import softmax

import leanforest as lf

X = np.random.default_rng(0).integers(4, size=(3000, 4)).astype(float)


def labels(n_classes):
    return np.array([f"c{at:03}" for at in np.arange(len(X)) % n_classes])


@pytest.mark.parametrize("container", [np.asarray, csr_array])
@pytest.mark.parametrize("n_classes", [2, 3, 600])
@pytest.mark.parametrize(
    "model",
    [
        lf.RandomForestClassifier(2, random_state=0),
        lf.RegularizedForestClassifier(1, bootstrap=False, random_state=0),
        lf.TreeBoostingClassifier(1, random_state=0),
        lf.TreeBoostingClassifier(0),
        lf.ComponentwiseBoostingClassifier(3),
        lf.ComponentwiseBoostingClassifier(0),
    ],
    ids=repr,
)
def test_predict_takes_the_first_largest_probability(model, n_classes, container):
    shares = model.fit(X, labels(n_classes)).predict_proba(X)
    assert_array_equal(model.predict(container(X)), model.classes_[shares.argmax(axis=1)])


def test_tied_classes_go_to_the_first():
    forest = lf.RandomForestClassifier(3, bootstrap=False).fit([[0], [0], [0], [1]], [7, 5, 9, 9])
    assert forest.predict([[0], [1]]).tolist() == [5, 9]


def test_a_boosters_probabilities_are_the_softmax_of_its_scores():
    model = lf.TreeBoostingClassifier(3, random_state=0).fit(X, labels(7))
    expected = softmax(model.decision_function(X), axis=1)
    assert_allclose(model.predict_proba(X), expected, rtol=1e-15)
    assert_allclose(list(model.staged_predict_proba(X))[-1], expected, rtol=1e-13)
