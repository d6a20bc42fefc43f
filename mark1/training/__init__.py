"""The operator: the order of slides, training, stopping, choosing a code and scoring."""
