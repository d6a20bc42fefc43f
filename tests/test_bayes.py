"""mark1 bayes, and Consultation."""

import io
import itertools
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mark1
from mark1.textbook import Consultation, diagnose

LIKELIHOOD_PAIRS = [(0.9, 0.1), (0.7, 0.3), (0.2, 0.6)]


def write_knowledge_base(prior=0.1, pairs=LIKELIHOOD_PAIRS, replacement=("", "")):
    symptoms = "".join(f'[[symptom]]\nname = "s{index}"\nquestion = "Q{index}?"\n' for index in range(len(pairs)))
    table = ", ".join(f"s{index} = {list(pair)}" for index, pair in enumerate(pairs))
    text = f'{symptoms}[[hypothesis]]\nname = "H"\nprior = {prior}\nsymptoms = {{ {table} }}\n'
    Path("b.toml").write_text(text.replace(*replacement))
    return "b.toml"


@pytest.mark.parametrize(
    ("answers", "expected_trajectory", "verdict"),
    [
        ("5,5,-5", [0.5, 0.7, 0.8235], "accepted"),
        ("Yes, unknown, no", [0.5, 0.5, 0.6667], "accepted"),
        ("-5,-5,5", [0.0122, 0.0053, 0.0018], "rejected"),
        ("4,0,-3", [0.42, 0.42, 0.5229], "undecided"),
    ],
)
def test_bayes_command_reproduces_lecture_example(cli, answers, expected_trajectory, verdict):
    (row,) = cli("bayes", write_knowledge_base(), "--answers", answers, "--json").json
    assert row["trajectory"] == pytest.approx(expected_trajectory, abs=5e-5)
    assert row["probability"] == pytest.approx(expected_trajectory[-1], abs=5e-5)
    assert (row["hypothesis"], row["verdict"]) == ("H", verdict)
    assert (row["lowest"], row["highest"]) == pytest.approx((0.0018, 0.8235), abs=5e-5)
    assert f"H: {verdict}" in cli("bayes", "b.toml", "--answers", answers).out


@pytest.mark.parametrize(
    ("settings", "expected_verdict"),
    [({"accept": 0.6}, "accepted"), ({"scale": 4, "accept": 0.7}, "accepted"), ({"reject": 0.7}, "rejected")],
)
def test_diagnose_forwards_settings(settings, expected_verdict):
    assert diagnose(write_knowledge_base(), [4, 0, -3], **settings).verdicts == {"H": expected_verdict}


def test_bayes_command_options_override_file_settings(cli):
    def get_verdict(file, *options):
        return cli("bayes", file, "--answers", "4,0,-3", "--json", *options).json[0]["verdict"]

    assert (
        get_verdict(write_knowledge_base(), "--accept", 0.6)
        == get_verdict("b.toml", "--scale", 4, "--accept", 0.7)
        == "accepted"
    )
    assert get_verdict("b.toml", "--reject", 0.7) == "rejected"
    Path("b.toml").write_text("accept = 0.6\n" + Path("b.toml").read_text())
    assert (get_verdict("b.toml"), get_verdict("b.toml", "--accept", 0.8)) == ("accepted", "undecided")


@pytest.mark.parametrize("yes", [5, 4.99])
def test_diagnose_does_not_saturate_after_many_answers(yes):
    assert diagnose(write_knowledge_base(0.5, [(0.9, 0.1)] * 120), [yes] * 20 + [-5] * 100).probabilities["H"] < 1e-70


def test_bayes_command_stops_asking_once_settled(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("no\n"))
    result = cli("bayes", write_knowledge_base(), "--json")
    assert result.json[0]["verdict"] == "rejected"
    assert "Q0?" in result.err
    assert "Q1?" not in result.err
    monkeypatch.setattr(sys, "stdin", io.StringIO("yes\n"))
    cli("bayes", "b.toml").assert_rejected("ended before 's1'")


def test_bayes_command_repeats_question_after_invalid_answer_on_tty(cli, monkeypatch):
    stdin = io.StringIO("perhaps\nno\n")
    stdin.isatty = lambda: True
    monkeypatch.setattr(sys, "stdin", stdin)
    result = cli("bayes", write_knowledge_base())
    assert (result.code, result.err.count("Q0?")) == (0, 2)


PROBABILITIES = st.sampled_from([0, 0.1, 0.35, 0.8, 1])


def compute_expected_posterior(prior, pairs, answers):
    """Apply Bayes' rule to plain probabilities. An impossible answer raises ZeroDivisionError."""
    probability = prior
    for answer, pair in zip(answers, pairs, strict=True):
        if answer:
            if_true, if_false = pair if answer > 0 else (1 - pair[0], 1 - pair[1])
            posterior = if_true * probability / (if_true * probability + if_false * (1 - probability))
            confidence = abs(answer) / 5
            probability = (1 - confidence) * probability + confidence * posterior
    return probability


@given(PROBABILITIES, st.lists(st.tuples(PROBABILITIES, PROBABILITIES), min_size=1, max_size=3))
def test_diagnose_matches_direct_formula_for_all_answers(prior, pairs):
    symptoms = {f"s{index}": pair for index, pair in enumerate(pairs)}
    source = {
        "symptom": [{"name": name} for name in symptoms],
        "hypothesis": [{"name": "H", "prior": prior, "symptoms": symptoms}],
    }
    posteriors = []
    verdicts = set()
    for answers in itertools.product((-5, 0, 2, 5), repeat=len(pairs)):
        try:
            expected = compute_expected_posterior(prior, pairs, answers)
        except ZeroDivisionError:
            with pytest.raises(mark1.InputError, match="impossible"):
                diagnose(source, answers)
            continue
        (row,) = diagnose(source, answers).summary()
        assert row["probability"] == pytest.approx(expected)
        posteriors.append(expected)
        verdicts.add(row["verdict"])
    assert (row["lowest"], row["highest"]) == pytest.approx((min(posteriors), max(posteriors)))
    assert Consultation(source).settled == (len(verdicts) == 1)


def test_bayes_command_names_contradicting_answers(cli):
    result = cli("bayes", write_knowledge_base(0.5, [(0.5, 0), (1, 0.5)]), "--answers", "yes,no")
    result.assert_rejected("answer 2 (s1): impossible: answer 1 (s0) proves 'H'")


@pytest.mark.parametrize(
    ("replacement", "answers", "expected_message"),
    [
        (("", ""), "6", "from -5 to 5, got '6'"),
        (("", ""), "nan", "from -5 to 5"),
        (("", ""), "1,1,1,1", "more answers"),
        (("prior = 0.1", "prior = 10"), "1", "hypothesis 'H': prior"),
        (("prior = 0.1", ""), "1", "`prior` is missing"),
        (("0.9, 0.1", "0,9, 0,1"), "1", "'s0' needs two probabilities"),
        (("s1 =", "s11 ="), "1", "did you mean 's1'"),
        (('"s1"', '"s0"'), "1", "given twice"),
        (("[[hypothesis]]", "[hypothesis]"), "1", "double brackets"),
    ],
)
def test_bayes_command_rejects_invalid_input(cli, replacement, answers, expected_message):
    cli("bayes", write_knowledge_base(replacement=replacement), "--answers", answers).assert_rejected(
        "b.toml", expected_message
    )


def test_bundled_example_is_diagnosed_and_plotted():
    consultation = diagnose("misconceptions", ["no", "no", "yes", "no", "no", "yes"])
    accepted = [name for name, verdict in consultation.verdicts.items() if verdict == "accepted"]
    assert accepted == ["linear separability"]
    for ax, row in zip(mark1.figures.trajectories(consultation).axes, consultation.summary(), strict=True):
        assert list(ax.lines[0].get_ydata()) == [row["prior"], *row["trajectory"]]


@pytest.mark.parametrize("spelling", ["Fièvre", "fie\u0300vre", "fièvre "])
def test_diagnose_matches_symptom_in_another_spelling(spelling):
    hypothesis = {"name": "flu", "prior": 0.1, "symptoms": {spelling: [0.9, 0.1]}}
    consultation = diagnose({"symptom": [{"name": "fièvre"}], "hypothesis": [hypothesis]}, ["yes"])
    assert consultation.probabilities["flu"] == pytest.approx(0.5)
