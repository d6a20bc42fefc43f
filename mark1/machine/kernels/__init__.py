"""The machine's arithmetic, compiled. Stepwise and fast-forward training call the same functions."""
