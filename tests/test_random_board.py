"""random_board."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import seeds

import mark1
from mark1 import InputError
from mark1.board.recipes import Recipe, RecipeKeywords


def count_cords(graph):
    return Counter(graph.edges(data="sign"))


@given(st.sampled_from(["local", "anywhere", "poisson"]), seeds, st.integers(3, 12))
def test_random_board_respects_outlet_limit_and_cord_counts(recipe, seed, cord_count):
    graph = mark1.random_board(recipe, seed=seed, excitatory=cord_count, inhibitory=cord_count)
    assert max(graph.out_degree(f"S{cell}") for cell in range(400)) <= 40
    degrees = [graph.in_degree(f"A{unit}") for unit in range(512)]
    if recipe == "poisson":
        assert np.mean(degrees) == pytest.approx(2 * cord_count, rel=0.1)
        assert np.var(degrees) == pytest.approx(2 * cord_count, rel=0.3)
    else:
        assert set(degrees) == {2 * cord_count}


def test_random_board_fills_every_outlet_but_no_more():
    graph = mark1.random_board("anywhere", a_units=800)
    assert {graph.out_degree(f"S{cell}") for cell in range(400)} == {40}
    with pytest.raises(InputError, match="do not fit"):
        mark1.random_board("anywhere", a_units=801)
    assert mark1.random_board("anywhere", a_units=801, outlets=None).number_of_edges() == 801 * 20


def test_random_board_keeps_local_cords_in_window():
    graph = mark1.random_board("local", window=4, rows=12, columns=30)
    for unit in range(512):
        cells = np.array([int(source[1:]) for source in graph.predecessors(f"A{unit}")])
        assert len(cells) == 6
        assert np.ptp(cells // 30) < 4
        assert np.ptp(cells % 30) < 4


def test_random_board_depends_only_on_seed():
    first, repeated, other = (count_cords(mark1.random_board(seed=seed)) for seed in (1, 1, 2))
    assert first == repeated
    assert first != other


def test_random_board_always_on_units_close_on_dark_retina():
    machine = mark1.Machine(mark1.random_board(always_on=3))
    assert machine.activity(np.zeros((20, 20)))[0].nonzero()[0].tolist() == [0, 1, 2]


def test_random_board_keywords_match_recipe_fields():
    assert RecipeKeywords.__annotations__.keys() == Recipe.model_fields.keys()


def test_random_board_takes_none_as_recipe_value():
    graph = mark1.random_board("anywhere", excitatory=None, window=None)
    assert count_cords(graph) == count_cords(mark1.random_board("anywhere"))
    with pytest.raises(InputError, match="did you mean 'window'"):
        mark1.random_board(windw=None)


def test_random_board_delays_leave_cords_unchanged():
    graph = mark1.random_board(delay="30ms", delay_levels=4)
    assert count_cords(graph) == count_cords(mark1.random_board())
    assert {delay for *_, delay in graph.edges(data="delay") if delay} - {"0s"} == {"10ms", "20ms", "30ms"}


def list_pooled_activity(pictures, **changes):
    graph = mark1.random_board("pooling", rows=8, columns=11, detectors=12, window=3, r_units=2, **changes)
    pooled_units = sorted(int(unit[1:]) for unit in graph.predecessors("R1"))
    return mark1.Machine(graph, preset="ideal").activity(pictures)[:, pooled_units]


def test_random_board_pooling_ignores_position_up_to_the_edge():
    pattern = np.random.default_rng(1).random((4, 4)) < 0.6
    pictures = [np.pad(pattern, ((top, 4 - top), (left, 7 - left))) for top in range(5) for left in range(8)]
    activity = list_pooled_activity(pictures)
    assert 0 < activity[0].sum() < 12
    assert (activity == activity[0]).all()
    local_activity = list_pooled_activity(pictures, pools=3)
    assert (local_activity[0] != local_activity[-1]).any()
    assert np.array_equal(local_activity.reshape(40, 12, 9).any(axis=2), activity)


@pytest.mark.parametrize("preset", ["shared", "ideal"])
def test_random_board_hold_keeps_only_the_latest_picture(alphabet, preset):
    settings = {"a_units": 60, "threshold": 2}
    expected = mark1.Machine(mark1.random_board(**settings)).activity(alphabet[1])
    machine = mark1.Machine(mark1.random_board(hold=True, **settings), preset=preset, frame="1s", exposure="1min")
    first, second = alphabet.pictures[:2]
    activity = machine.activity(np.array([[first, 0 * first, second, 0 * first]]))
    assert expected.any()
    assert np.array_equal(activity, np.pad(expected, ((0, 0), (0, 2))))


@pytest.mark.parametrize(
    ("recipe", "changes", "message"),
    [
        ("pooling", {"a_units": 100}, "no a_units; set detectors"),
        ("pooling", {"outlets": 40}, "at most outlets=40"),
        ("pooling", {"detectors": 100_000}, "use fewer detectors"),
        ("local", {"pools": 2}, "no pools"),
        ("local", {"r_units": 2}, "no R-units"),
        ("local", {"delay_levels": 3}, "only with a delay"),
        ("local", {"delay": "2h"}, "at most 1h"),
        ("local", {"hold": True, "threshold": 0}, "at least 1 with hold"),
    ],
)
def test_random_board_rejects_inapplicable_keys(recipe, changes, message):
    with pytest.raises(InputError, match=message):
        mark1.random_board(recipe, **changes)
