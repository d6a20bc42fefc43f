"""Bayes' rule in plain Python."""

import tomllib
from pathlib import Path


def compute_posteriors(file, answers):
    """The probability of each hypothesis, after answers from −5 to 5."""
    knowledge = tomllib.loads(Path(file).read_text())
    posteriors = []
    for hypothesis in knowledge["hypothesis"]:
        probability = hypothesis["prior"]
        for symptom, answer in zip(knowledge["symptom"], answers, strict=True):
            likelihood_if_true, likelihood_if_false = hypothesis["symptoms"][symptom["name"]]
            if answer < 0:
                likelihood_if_true, likelihood_if_false = 1 - likelihood_if_true, 1 - likelihood_if_false
            joint = likelihood_if_true * probability
            certain_posterior = joint / (joint + likelihood_if_false * (1 - probability))
            probability += (certain_posterior - probability) * abs(answer) / 5
        posteriors.append(probability)
    return posteriors
