"""Commands so short that starting is most of their time."""

from rows.lab import build_run_command_jobs
from timing import Job, register_row, run_mark1


@register_row("help-command", "`mark1 --help`", "", "")
def build_help_command_jobs(_):
    return [Job(lambda: run_mark1("--help"), lambda text: f"{len(text.splitlines())} lines")]


@register_row(
    "run-letters",
    "`mark1 run letters-printed --no-report`",
    "{} slides",
    9360,
    peer="Pillow and `Perceptron`s, on a random code",
    target_seconds=3,
)
def build_run_letters_jobs(count):
    return build_run_command_jobs(count)
