"""Published experiments, run again on the simulator. A tolerance is fixed before measuring, and never after."""
