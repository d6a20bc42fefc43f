"""Every figure. Each returns a matplotlib figure, and draws on `ax` if given one."""

from mark1.plotting.class_difference import compare_classes as compare_classes
from mark1.plotting.classes import class_activity, class_overlap
from mark1.plotting.decision_regions import dividing_line as dividing_line
from mark1.plotting.decision_regions import mlp_regions as mlp_regions
from mark1.plotting.explanation import explain_slide
from mark1.plotting.galleries import a_unit, misread, projection
from mark1.plotting.lesions import lesion_curve
from mark1.plotting.machine_changes import compare_machines as compare_machines
from mark1.plotting.panel import front_panel
from mark1.plotting.patchboard import patchboard
from mark1.plotting.potentiometer_history import potentiometer_history
from mark1.plotting.scores import confusion, learning_curve
from mark1.plotting.signal_path import signal_path
from mark1.plotting.sweeps import sweep_figure as sweep_figure
from mark1.plotting.textbook import mlp_loss as mlp_loss
from mark1.plotting.textbook import side_by_side as side_by_side
from mark1.plotting.textbook import trajectories as trajectories
from mark1.plotting.waveforms import raster, timing_diagram

# The figures that can be drawn from a `Result` alone. The others take a sweep, a comparison or a textbook model.
__all__ = [
    "a_unit",
    "class_activity",
    "class_overlap",
    "confusion",
    "explain_slide",
    "front_panel",
    "learning_curve",
    "lesion_curve",
    "misread",
    "patchboard",
    "potentiometer_history",
    "projection",
    "raster",
    "signal_path",
    "timing_diagram",
]
