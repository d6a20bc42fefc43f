"""The machine as a scikit-learn classifier, and its A-layer as a transformer. See docs/scikit-learn.md."""

import math
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from mark1._utils.config import parse_choice
from mark1._utils.durations import serialize_duration
from mark1._utils.errors import InputError, format_list, prefix_errors
from mark1._utils.extras import format_install_command
from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.board.graph import from_graph
from mark1.board.limits import OUTLETS
from mark1.board.recipes import generate_board, read_recipe
from mark1.facade.machine import Machine
from mark1.facade.train import train
from mark1.machine.config import HardwareConfig, Preset
from mark1.stimuli.features import encode_features, fit_levels, fit_retina
from mark1.stimuli.slides import Slides
from mark1.training.config import TrainingConfig

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.utils import Tags, check_random_state
    from sklearn.utils.multiclass import check_classification_targets, unique_labels
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        f"mark1.sklearn needs scikit-learn 1.6 or later; install it with: {format_install_command('sklearn')}"
    ) from error

if TYPE_CHECKING:
    import networkx as nx

__all__ = ["AssociationTransformer", "Mark1Classifier"]

_DEFAULT_WIRING = {"a_units": 2048, "excitatory": 3, "inhibitory": 3, "threshold": 1}
_DEFAULT_R_UNITS = 8
_UNBALANCED_SHARE = 1 / 16  # of the A-units


@dataclass(kw_only=True, eq=False, repr=False)
class _BoardEstimator(BaseEstimator):  # type: ignore[misc]
    """The mapping from features to cells to relays, which both estimators share."""

    board: "nx.DiGraph | None" = None
    a_units: int | None = None
    excitatory: int | None = None
    inhibitory: int | None = None
    threshold: int | None = None
    levels: ArrayLike | None = None
    random_state: int | np.random.RandomState | None = 1

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "machine_")

    def _discard_machine(self) -> None:
        """Return to the unfitted state, so that a failed fit does not leave the previous machine in use."""
        if self.__sklearn_is_fitted__():
            del self.machine_

    def _build_board(self, X: Array, seed: int, outlets: int | None, bias_count: int) -> tuple[Board, Array]:
        """Return the board, and the (features, levels) values above which its cells are lit."""
        feature_count = X.shape[1]
        wiring = {key: getattr(self, key) for key in _DEFAULT_WIRING if getattr(self, key) is not None}
        if self.board is not None:
            if wiring:
                key, value = next(iter(wiring.items()))
                raise InputError(f"{key} must be None when `board` is given, got {value!r}; it sets up a random board")
            with prefix_errors("board"):
                board = from_graph(self.board)
                if board.has_loops:
                    raise InputError(
                        "it has loops, so a sample's relays could depend on the sample before; remove them"
                    )
            levels = fit_levels(X, self.levels, max(1, board.cells // feature_count))
            if levels.size != board.cells:
                raise InputError(
                    f"the board has {board.rows}×{board.columns} cells, but {feature_count:,} features at "
                    f"{levels.shape[1]} level(s) each need {levels.size:,}; change the board or the levels"
                )
            return board, levels
        levels, rows, columns = fit_retina(X, self.levels)
        recipe = read_recipe("anywhere", _DEFAULT_WIRING | wiring)
        recipe = recipe.model_copy(update={"always_on": min(bias_count, recipe.a_units // 2)})
        board = generate_board(recipe, rows, columns, outlets, seed)
        has_default_cords = self.excitatory is None and self.inhibitory is None
        return _unbalance_cords(board) if has_default_cords else board, levels

    def _resolve_seed(self) -> int:
        if not isinstance(self.random_state, Integral):
            return int(check_random_state(self.random_state).randint(2**31 - 1))
        seed = int(self.random_state)
        if not 0 <= seed < 2**63:
            raise InputError(f"random_state must be from 0 to 2**63 - 1, got {seed}")
        return seed

    def slides(self, X: ArrayLike) -> Slides:
        """Encode samples as slides for `machine_`.

        Parameters
        ----------
        X : array_like, shape (n, features)
            Dense, finite numbers.

        Returns
        -------
        Slides
            Unlabelled. Cell `feature × levels + level` is lit where the feature exceeds that level.

        Examples
        --------
        >>> from mark1.sklearn import AssociationTransformer
        >>> transformer = AssociationTransformer(levels=[1, 3, 5]).fit([[0], [6]])
        >>> transformer.slides([[4]]).pictures.tolist()
        [[[True, True, False]]]
        """
        check_is_fitted(self)
        board = self.machine_.board
        return encode_features(validate_data(self, X, reset=False), self.levels_, board.rows, board.columns)


class AssociationTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _BoardEstimator):  # type: ignore[misc]
    """A transformer from numeric features to the closed relays of a Mark I's A-layer.

    Each feature has several cells, each lit where the feature exceeds its level.

    Parameters
    ----------
    board : networkx.MultiDiGraph or networkx.DiGraph, optional
        The patchboard, with features × levels cells and no loops. By default, a random board with cords from anywhere.
    a_units : int, optional
        Of the random board; by default 2,048.
    excitatory, inhibitory, threshold : int, optional
        Each A-unit's cords and threshold on the random board; by default 3, 3 and 1. Unless a number of cords is
        given, a sixteenth of the units have 4 and 2, so that all features high differs from all features low.
    levels : int or array_like, optional
        A number of quantiles of each feature; values for all features; or (features, levels) values. By default 16
        quantiles, or as many as fit 65,536 cells; with `board`, its cells divided by the features.
    random_state : int, numpy.random.RandomState or None
        The seed of the random board.

    Attributes
    ----------
    machine_ : Machine
        An untrained machine with the board plugged in.
    levels_ : numpy.ndarray of float, shape (features, levels)
        The values above which the cells are lit.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from mark1.sklearn import AssociationTransformer
    >>> AssociationTransformer(a_units=100).fit_transform(load_iris().data).shape
    (150, 100)
    """

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Compute the levels and build the board.

        Parameters
        ----------
        X : array_like, shape (n, features)
            Dense, finite numbers.
        y : object
            Ignored.

        Returns
        -------
        AssociationTransformer
            This estimator.

        Raises
        ------
        InputError
            If a parameter is out of range, or the board does not have features × levels cells.

        Examples
        --------
        >>> from mark1.sklearn import AssociationTransformer
        >>> AssociationTransformer(levels=2).fit([[0], [2], [4]]).levels_.tolist()
        [[1.0, 3.0]]
        """
        self._discard_machine()
        samples = validate_data(self, X)
        board, self.levels_ = self._build_board(samples, self._resolve_seed(), outlets=None, bias_count=0)
        self.machine_ = Machine(board, preset="ideal")
        self._n_features_out = board.a_units
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Find the relays that each sample closes.

        Parameters
        ----------
        X : array_like, shape (n, features)
            Dense, finite numbers.

        Returns
        -------
        numpy.ndarray of float32, shape (n, A)
            1 for a closed relay, and 0 for an open one.

        Examples
        --------
        >>> from mark1.sklearn import AssociationTransformer
        >>> AssociationTransformer(a_units=10).fit([[0], [6]]).transform([[4]]).shape
        (1, 10)
        """
        slides = self.slides(X)  # first, since it checks that `machine_` exists
        return self.machine_.activity(slides).astype(np.float32)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class Mark1Classifier(ClassifierMixin, _BoardEstimator):  # type: ignore[misc]
    """A classifier that trains a Mark I by the delta rule.

    Each feature has several cells, each lit where the feature exceeds its level. On a random board, one A-unit is
    always on, as a bias; in preset "1960", one for each R-unit.

    Parameters
    ----------
    board : networkx.MultiDiGraph or networkx.DiGraph, optional
        The patchboard, with features × levels cells and no loops. By default, a random board with cords from anywhere.
    a_units : int, optional
        Of the random board; by default 2,048.
    excitatory, inhibitory, threshold : int, optional
        Each A-unit's cords and threshold on the random board; by default 3, 3 and 1. Unless a number of cords is
        given, a sixteenth of the units have 4 and 2, so that all features high differs from all features low.
    levels : int or array_like, optional
        A number of quantiles of each feature; values for all features; or (features, levels) values. By default 16
        quantiles, or as many as fit 65,536 cells; with `board`, its cells divided by the features.
    random_state : int, numpy.random.RandomState or None
        The seed of the random board, the code and the order of the samples.
    preset : {"auto", "shared", "1960", "ideal"}
        As in `Machine`. "auto" is "shared" if the board suits it, and "ideal" otherwise.
    r_units : int, optional
        The number of lamps. By default the board's; or else one for each class with "one-lamp", and 8 with other codes.
    code : {"one-lamp", "fitted", "binary"} or dict
        The lamps of each class, as in `train`.
    epochs : int
        The maximum number that `fit` runs.
    margin : float
        A meter within this voltage of zero counts as wrong.
    shuffle : bool
        Whether each epoch presents the samples in a random order.

    Attributes
    ----------
    machine_ : Machine
        The trained machine.
    levels_ : numpy.ndarray of float, shape (features, levels)
        The values above which the cells are lit.
    classes_ : numpy.ndarray, shape (classes,)
        The sorted labels.
    outcome_ : TrainingResult
        Of the latest call to `fit` or `partial_fit`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from mark1.sklearn import Mark1Classifier
    >>> X, y = load_iris(return_X_y=True)
    >>> Mark1Classifier().fit(X, y).score(X, y) > 0.9
    True
    """

    preset: str = "auto"
    r_units: int | None = None
    code: str | dict[Any, str] = "one-lamp"
    epochs: int = 20
    margin: float = 10.0
    shuffle: bool = True

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train a new machine for at most `epochs` epochs.

        Parameters
        ----------
        X : array_like, shape (n, features)
            Dense, finite numbers.
        y : array_like, shape (n,)
            The class of each sample.

        Returns
        -------
        Mark1Classifier
            This estimator.

        Raises
        ------
        InputError
            If a parameter is out of range, the board does not have features × levels cells, or `y` has one class.

        Examples
        --------
        >>> from mark1.sklearn import Mark1Classifier
        >>> Mark1Classifier().fit([[0], [3], [6]], ["low", "middle", "high"]).classes_.tolist()
        ['high', 'low', 'middle']
        """
        self._discard_machine()
        return self._train_machine(X, y, None, self.epochs)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Present each sample once, continuing from the current potentiometers and clock.

        The first call fixes the levels, the board and the code.

        Parameters
        ----------
        X : array_like, shape (n, features)
            Dense, finite numbers.
        y : array_like, shape (n,)
            The class of each sample.
        classes : array_like, optional
            Every class, including those of later batches. The first call requires it.

        Returns
        -------
        Mark1Classifier
            This estimator.

        Raises
        ------
        InputError
            If `classes` is missing from the first call or changes later, or `y` has a label outside it.

        Examples
        --------
        >>> from mark1.sklearn import Mark1Classifier
        >>> model = Mark1Classifier(levels=[1, 3, 5]).partial_fit([[0]], ["low"], classes=["low", "high"])
        >>> model.partial_fit([[4], [6]], ["high", "high"]).outcome_.presentations
        2
        """
        if classes is None and not self.__sklearn_is_fitted__():
            raise InputError("classes must be passed on the first call to partial_fit; list the labels of all batches")
        return self._train_machine(X, y, classes, 1)

    def _train_machine(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None, epochs: int) -> Self:
        is_first_call = not self.__sklearn_is_fitted__()
        samples, labels = validate_data(self, X, y, reset=is_first_call)
        check_classification_targets(labels)
        if is_first_call:
            self.classes_: Array = unique_labels(labels if classes is None else classes)
        elif classes is not None and not np.array_equal(unique_labels(classes), self.classes_):
            raise InputError(
                f"classes must be those of the first call, {format_list(self.classes_)}, "
                f"got {format_list(unique_labels(classes))}; omit them"
            )
        class_labels = tuple(self.classes_.tolist())
        if len(class_labels) < 2:
            raise InputError(f"training needs at least two classes, got only one class, {format_list(class_labels)}")
        targets = _find_class_indices(labels, class_labels)
        if not isinstance(self.shuffle, bool | np.bool_):
            raise InputError(f"shuffle must be True or False, got {self.shuffle!r}")
        order = "shuffled" if self.shuffle else "given"
        settings: dict[str, Any] = {"epochs": epochs, "margin": self.margin, "order": order}
        if is_first_call:
            settings["code"] = TrainingConfig.from_mapping({"code": self.code}).code
            machine, self.levels_ = self._build_machine(samples, is_one_lamp=settings["code"] == "one-lamp")
        else:
            machine = self.machine_
        unlabelled = encode_features(samples, self.levels_, machine.board.rows, machine.board.columns)
        # The slides list every class, so that the code has words for those that a first batch lacks.
        slides = Slides.from_bits(unlabelled.bits, unlabelled.optics, class_labels, targets)
        self.outcome_ = train(machine, slides, **settings)
        self.machine_: Machine = machine
        return self

    def _build_machine(self, X: Array, is_one_lamp: bool) -> tuple[Machine, Array]:
        """Return an untrained machine, and the (features, levels) values above which its cells are lit."""
        preset = parse_choice(self.preset, ("auto", "shared", "1960", "ideal"), "preset")
        seed = self._resolve_seed()
        default_r_units = len(self.classes_) if is_one_lamp else _DEFAULT_R_UNITS
        bias_count = 1
        if preset == "1960":  # R-units share no A-units, so each needs its own bias
            bias_count = HardwareConfig.from_mapping({"r_units": self.r_units}).r_units or default_r_units
        outlets = OUTLETS if preset in ("shared", "1960") else None
        board, levels = self._build_board(X, seed, outlets, bias_count)
        if preset == "auto":
            has_source_sets = board.links.any() and not board.links.all()
            preset = "shared" if board.fits_outlets(OUTLETS) and not has_source_sets else "ideal"
        r_units = default_r_units if self.r_units is None and not board.r_units else self.r_units
        machine = Machine(board, preset=cast(Preset, preset), r_units=r_units, seed=seed)
        if board.has_delays and not machine.model.settles:
            raise InputError(
                f"board: its delays, up to {serialize_duration(board.max_path_delay)} on one path, outlast the "
                f"exposure of {serialize_duration(machine.model.timing.exposure)}; shorten them"
            )
        return machine, levels

    def decision_function(self, X: ArrayLike) -> Array:
        """Compute the agreement of the meters with each class's code word.

        Parameters
        ----------
        X : array_like, shape (n, features)
            Dense, finite numbers.

        Returns
        -------
        numpy.ndarray of float, shape (n, classes) or (n,)
            In volts. For two classes, the second's agreement minus the first's.

        Examples
        --------
        >>> from mark1.sklearn import Mark1Classifier
        >>> Mark1Classifier().fit([[0], [3], [6]], ["low", "middle", "high"]).decision_function([[5]]).shape
        (1, 3)
        """
        slides = self.slides(X)  # first, since it checks that `machine_` exists
        agreement = self.machine_.read(slides).compute_agreement()
        return agreement[:, 1] - agreement[:, 0] if len(self.classes_) == 2 else agreement

    def predict(self, X: ArrayLike) -> Array:
        """Predict the class whose code word agrees best with the meters.

        Parameters
        ----------
        X : array_like, shape (n, features)
            Dense, finite numbers.

        Returns
        -------
        numpy.ndarray, shape (n,)
            Where the machine is undecided, the first of the tied classes.

        Examples
        --------
        >>> from mark1.sklearn import Mark1Classifier
        >>> Mark1Classifier().fit([[0], [3], [6]], ["low", "middle", "high"]).predict([[5]]).tolist()
        ['high']
        """
        scores = self.decision_function(X)
        indices = scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(int)
        return self.classes_[indices]


def _unbalance_cords(board: Board) -> Board:
    """Make one inhibitory cord of each of the first A-units excitatory.

    A unit with as many cords of each sign cannot tell a retina that is all lit from one that is all dark.
    """
    inhibitory_cords = np.flatnonzero(board.signs < 0)
    _, first_indices = np.unique(board.targets[inhibitory_cords], return_index=True)
    signs = board.signs.copy()
    signs[inhibitory_cords[first_indices[: math.ceil(_UNBALANCED_SHARE * board.a_units)]]] = 1
    return replace(board, signs=signs)


def _find_class_indices(labels: Array, classes: tuple[Any, ...]) -> Array:
    index_by_class = {label: index for index, label in enumerate(classes)}
    try:
        return np.array([index_by_class[label] for label in labels.tolist()])
    except KeyError as error:
        raise InputError(f"y has the label {error}, which is not among the classes {format_list(classes)}") from None
