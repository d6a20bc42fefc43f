"""Reports, figures, film and traces of a run of `letters`. Nothing else draws them, so there are no peers."""

import io
import time

from PIL import Image

import inputs
import mark1
from timing import Job, make_unique_path, register_row, run_mark1_with_output

SIZES = "{} A-units", 512, 256_000


def build_writer_jobs(write, result, suffix, check, **options):
    file = make_unique_path(suffix)
    return [Job(lambda: write(result, file, **options), lambda _: check(file))]


def describe_frame_count(file):
    with Image.open(file) as film:
        return f"{film.n_frames} frames"


def describe_file_size(file):
    return f"{file.stat().st_size / 1000:,.0f} kB"


@register_row("report", "write the report", *SIZES, rounds=1, target_seconds=4)
def build_report_jobs(a_units):
    return build_writer_jobs(mark1.write_report, inputs.get_result(a_units), ".html", describe_file_size)


@register_row("film", "write a 100-frame GIF", *SIZES, rounds=1, target_seconds=10)
def build_film_jobs(a_units):
    return build_writer_jobs(mark1.write_film, inputs.get_result(a_units), ".gif", describe_frame_count)


@register_row("figures", "every figure of a run, as PNG", *SIZES, rounds=1)
def build_figures_jobs(a_units):
    result = inputs.get_result(a_units)

    def time_figure(name):
        start_time = time.perf_counter()
        getattr(mark1.figures, name)(result).savefig(io.BytesIO())
        return time.perf_counter() - start_time, name

    def describe_slowest(timings):
        seconds, name = max(timings)
        return f"slowest of {len(timings)}: `{name}`, {seconds:.1f} s"

    return [Job(lambda: list(map(time_figure, mark1.figures.__all__)), describe_slowest)]


@register_row("trace", "write a VCD trace", "{} of training", "10s", "10min", rounds=2)
def build_trace_jobs(length):
    return build_writer_jobs(mark1.write_trace, inputs.get_result(512), ".vcd", describe_file_size, length=length)


@register_row("show-command", "`mark1 show`: the front panel", *SIZES, rounds=1)
def build_show_command_jobs(a_units):
    directory = inputs.get_result_directory(a_units)
    return [Job(lambda: run_mark1_with_output(".png", "show", directory, "panel"), describe_file_size)]


@register_row("trace-command", "`mark1 trace`", "{} of training", "10s", "10min", rounds=1)
def build_trace_command_jobs(length):
    directory = inputs.get_result_directory(512)
    return [Job(lambda: run_mark1_with_output(".vcd", "trace", directory, "--length", length), describe_file_size)]
