"""The scikit-learn estimators."""

import copy
import importlib
import pickle
import sys

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.datasets import load_digits, load_iris
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import mark1
from mark1.sklearn import AssociationTransformer, Mark1Classifier

X, Y = load_iris(return_X_y=True)


@parametrize_with_checks([Mark1Classifier(), AssociationTransformer()])
def test_estimators_pass_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("load_dataset", "min_accuracy"), [(load_iris, 0.9), (load_digits, 0.95)])
def test_estimators_reach_accuracy_with_defaults(load_dataset, min_accuracy):
    samples, labels = load_dataset(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(samples, labels, random_state=0, stratify=labels)
    for model in (Mark1Classifier(), make_pipeline(AssociationTransformer(), RidgeClassifier(alpha=100))):
        assert model.fit(X_train, y_train).score(X_test, y_test) > min_accuracy


def test_grid_search_is_independent_of_worker_count():
    pipeline = make_pipeline(StandardScaler(), Mark1Classifier())
    grid = {"mark1classifier__a_units": np.array([2, 256])}
    serial = GridSearchCV(pipeline, grid, cv=2, n_jobs=1, error_score="raise").fit(X, Y)
    parallel = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise").fit(X, Y)
    assert serial.best_params_ == {"mark1classifier__a_units": 256}
    assert (serial.cv_results_["mean_test_score"] == parallel.cv_results_["mean_test_score"]).all()


@pytest.mark.parametrize("code", ["one-lamp", "fitted"])
def test_partial_fit_equals_one_epoch_when_first_batch_has_one_class(code):
    settings = {"levels": np.arange(0, 8, 0.25), "shuffle": False, "epochs": 1}
    incremental = Mark1Classifier(code=code, **settings)
    for batch in np.split(np.arange(150), 5):
        incremental.partial_fit(X[batch], Y[batch], classes=[0, 1, 2])
    single_fit = Mark1Classifier(
        code=incremental.machine_.code.to_strings(), r_units=incremental.machine_.board.r_units, **settings
    )
    single_fit.fit(X, Y)
    assert incremental.machine_.simulation.now == single_fit.machine_.simulation.now
    assert (incremental.decision_function(X) == single_fit.decision_function(X)).all()


@pytest.mark.parametrize("make_copy", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_partial_fit_on_copy_matches_original(make_copy):
    model = Mark1Classifier(epochs=1).fit(X, Y)
    before = model.decision_function(X)
    after = make_copy(model).partial_fit(X, Y).decision_function(X)
    assert (after != before).any()
    assert (model.decision_function(X) == before).all()
    assert (model.partial_fit(X, Y).decision_function(X) == after).all()


@pytest.fixture(scope="module")
def classifier():
    return Mark1Classifier().fit(X, load_iris().target_names[Y])


@given(st.lists(st.lists(st.floats(-2, 10), min_size=4, max_size=4), min_size=1, max_size=5))
def test_predictions_are_independent_of_batch_and_match_machine(classifier, samples):
    single_scores = [classifier.decision_function([sample])[0].tolist() for sample in samples]
    assert classifier.decision_function(samples).tolist() == single_scores
    reading = classifier.machine_.read(classifier.slides(samples))
    for prediction, machine_label in zip(classifier.predict(samples), reading.labels, strict=True):
        assert machine_label in (prediction, None)


def test_estimators_use_given_board_for_xor():
    board = nx.MultiDiGraph(rows=1, columns=2)
    board.add_nodes_from((f"A{index}", {"threshold": index}) for index in range(3))
    board.add_edges_from([("S0", "A1"), ("S1", "A1"), ("S0", "A2"), ("S1", "A2")], sign=1)
    samples = [[0, 0], [0, 9], [9, 0], [9, 9]]
    labels = [False, True, True, False]
    model = clone(Mark1Classifier(board=board, epochs=1000, margin=0.5)).fit(samples, labels)
    assert model.predict(samples).tolist() == labels
    assert model.machine_.model.hardware.preset == "shared"
    relays = AssociationTransformer(board=board).fit_transform(samples)
    assert relays.tolist() == [[1, 0, 0], [1, 1, 0], [1, 1, 0], [1, 1, 1]]


NON_DEFAULT_VALUES = {
    "board": mark1.random_board(rows=4, columns=8, a_units=64, window=4),
    "a_units": 100,
    "excitatory": 4,
    "inhibitory": 1,
    "threshold": 2,
    "levels": 3,
    "r_units": 5,
    "code": "binary",
    "epochs": 1,
    "margin": 0,
    "shuffle": False,
    "random_state": 2,
}


@pytest.mark.parametrize("name", sorted(set(Mark1Classifier().get_params()) - {"preset"}))
def test_estimators_apply_each_parameter(name):
    for estimator_class, method in ((Mark1Classifier, "decision_function"), (AssociationTransformer, "transform")):
        if name in estimator_class().get_params():
            default = estimator_class().fit(X, Y)
            changed = estimator_class(**{name: NON_DEFAULT_VALUES[name]}).fit(X, Y)
            assert not np.array_equal(getattr(default, method)(X), getattr(changed, method)(X))


@pytest.mark.parametrize(
    ("preset", "a_units", "expected_preset", "potentiometer_count"),
    [("auto", 90, "shared", 270), ("auto", 900, "ideal", 2700), ("1960", 90, "1960", 90), ("ideal", 90, "ideal", 270)],
)
def test_classifier_preset_selects_hardware(preset, a_units, expected_preset, potentiometer_count):
    machine = Mark1Classifier(preset=preset, a_units=a_units).fit(X, Y).machine_
    assert machine.model.hardware.preset == expected_preset
    assert machine.board.links.sum() == potentiometer_count


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"preset": "shared"}, "do not fit"),
        ({"preset": "idael"}, "did you mean 'ideal'"),
        ({"preset": "1960", "r_units": "many"}, "r_units"),
        ({"levels": 0}, "levels must be a positive integer"),
        ({"levels": 0.5}, "levels must be a positive integer"),
        ({"levels": [[1], [2]]}, "levels must be a positive integer"),
        ({"levels": 10**9}, "at most 65,536, got 4 × 1,000,000,000"),
        ({"board": NON_DEFAULT_VALUES["board"], "a_units": 9}, "a_units must be None when `board` is given, got 9"),
        ({"board": NON_DEFAULT_VALUES["board"], "levels": 3}, "4×8 cells"),
        ({"margin": -1}, "margin"),
        ({"shuffle": "no"}, "True or False"),
        ({"random_state": -1}, "random_state"),
    ],
)
def test_fit_with_invalid_parameter_leaves_classifier_unfitted(settings, message):
    model = Mark1Classifier().fit(X, Y).set_params(**settings)
    with pytest.raises(mark1.InputError, match=message):
        model.fit(X, Y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_partial_fit_rejects_missing_or_changed_classes():
    model = Mark1Classifier()
    with pytest.raises(mark1.InputError, match="first call"):
        model.partial_fit(X, Y)
    model.partial_fit(X[:100], Y[:100], classes=[0, 1])
    with pytest.raises(mark1.InputError, match="label 2"):
        model.partial_fit(X, Y)
    with pytest.raises(mark1.InputError, match="first call, 0, 1, got 0, 1, 2"):
        model.partial_fit(X, Y, classes=[0, 1, 2])


def test_import_without_scikit_learn_gives_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    monkeypatch.delitem(sys.modules, "mark1.sklearn")
    with pytest.raises(ImportError, match=r'install .*"scikit-learn>='):
        importlib.import_module("mark1.sklearn")


@pytest.mark.parametrize(("source", "message"), [("A0", "has loops"), ("S0", "outlast the exposure")])
def test_classifier_rejects_board_that_does_not_settle(source, message):
    board = mark1.random_board(rows=1, columns=4, a_units=8, excitatory=1, inhibitory=1, threshold=1)
    board.add_edge(source, "A0", sign=1, delay="1s")
    with pytest.raises(mark1.InputError, match=message):
        Mark1Classifier(board=board).fit([[0], [3], [6]], [0, 1, 1])


@pytest.mark.parametrize("feature_count", [1, 2, 4])
def test_classifier_tells_all_high_from_all_low(feature_count):
    samples = np.indices([2] * feature_count).reshape(feature_count, -1).T
    for labels in (samples.all(axis=1), samples.any(axis=1)):
        assert Mark1Classifier().fit(samples, labels).predict(samples).tolist() == labels.tolist()
    assert AssociationTransformer().fit_transform(samples)[[0, -1]].sum(axis=1).tolist() == [0, 128]


def test_transformer_keeps_stated_cords():
    assert not AssociationTransformer(excitatory=3).fit_transform([[0], [1]]).any()
