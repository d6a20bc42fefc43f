from . import figures as figures
from .base.errors import InputError as InputError
from .board.formats import read_board as read_board
from .board.formats import write_board as write_board
from .board.recipes import random_board as random_board
from .lab.fitting import fit_board as fit_board
from .lab.run import resume as resume
from .lab.run import run as run
from .lab.sweeps.sweep import sweep as sweep
from .machine.machine import Machine as Machine
from .machine.storage import load as load
from .machine.storage import save as save
from .stimuli.distortion import distort as distort
from .stimuli.images import images as images
from .stimuli.letters import letters as letters
from .stimuli.shapes import bars as bars
from .stimuli.shapes import shapes as shapes
from .stimuli.slides import Slides as Slides
from .training.course import train as train
from .training.scoring import score as score
from .views.film import write_film as write_film
from .views.report import write_report as write_report
from .views.traces import write_trace as write_trace

__version__: str
