"""The machine: its immutable model, its mutable state and its kernels. Nothing here has a clock."""
