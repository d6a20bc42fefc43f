"""The `mark1 read` command."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mark1._utils.errors import InputError, InputWarning, format_list, prefix_errors
from mark1._utils.files import as_path
from mark1.cli.annotation_paths import plan_output_paths
from mark1.cli.options import AsJson, Force, MachineFile, print_json
from mark1.cli.terminal import print_line

if TYPE_CHECKING:
    from mark1.facade.machine import Machine
    from mark1.machine.reading import Reading

Row = dict[str, Any]  # the keys are those of --json


def read_images(
    machine_file: MachineFile,
    files: Annotated[list[str], typer.Argument(metavar="IMAGE...", help="Image files.")],
    as_text: Annotated[
        bool | None,
        typer.Option(
            "--text/--no-text",
            help="Find the characters and print only the text, or take each image as one slide. "
            "By default, a machine trained on letters or sheets finds the characters.",
            show_default=False,
        ),
    ] = None,
    annotate: Annotated[
        str | None,
        typer.Option(
            metavar="PATH",
            help="Write the page with each character's box, answer and doubt: a .png or .jpg file, or a directory.",
        ),
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Read letters, words or pages with a trained machine."""
    if annotate is not None and as_text is False:
        raise InputError("--annotate draws the characters that --no-text does not look for; give one of them")
    if force and annotate is None:
        raise InputError("--force replaces the file of --annotate, which is not given")
    output_paths = [] if annotate is None else plan_output_paths(annotate, files, force)

    from mark1.cli import printing
    from mark1.cli.precompilation import precompile_kernels
    from mark1.facade.storage import load
    from mark1.ocr.defaults import is_text_machine

    with printing.report_compilation(), precompile_kernels(["reading"]):
        machine = load(machine_file)
        with prefix_errors(machine_file):
            machine.state.require_code()
        if as_text or output_paths or (as_text is None and is_text_machine(machine)):
            rows = _read_pages(machine, files, output_paths)
        else:
            rows = _read_slides(machine, files)
    if as_json:
        print_json(rows)
        return
    for row in rows:
        if as_text or row["lamps"] is None:
            prefix = f"{row['file']}: " if len(rows) > 1 else ""
            for line in filter(None, row["text"].split("\n")):
                print_line(prefix + line)
        else:
            printing.print_readings([row])
    if annotate is not None:
        print_line(f"Wrote {annotate}", stderr=True)  # stdout is the text alone


def _read_slides(machine: "Machine", files: list[str]) -> list[Row]:
    """Take each image as one slide."""
    from mark1.stimuli.images import images

    slides = images(files, like=machine)
    if slides.frames > 1:
        pairs = zip(files, slides.pictures, strict=True)
        if still_files := [file for file, frames in pairs if (frames == frames[0]).all()]:
            message = f"nothing moves in {format_list(still_files)}, but the machine was trained on moving slides"
            warnings.warn(message, InputWarning, stacklevel=2)
    return _build_slide_rows(files, machine.read(slides), slides.blank.tolist())


def _build_slide_rows(files: list[str], reading: "Reading", blank_flags: list[bool]) -> list[Row]:
    rows = []
    columns = files, reading.labels, blank_flags, reading.lamps.tolist(), reading.meters.tolist()
    for file, label, is_blank, lamps, meters in zip(*columns, strict=True):
        label = None if is_blank else label
        row = {"file": file, "label": label, "blank": is_blank, "lamps": lamps, "meters": meters}
        rows.append(row | {"text": "" if label is None else str(label), "characters": None})
    return rows


def _read_pages(machine: "Machine", files: list[str], output_paths: Sequence[Path]) -> list[Row]:
    """Segment each image. Only its row is kept, so memory does not grow with the pictures of a batch."""
    from mark1._numba.processes import run_in_processes
    from mark1.io.pictures.animations import find_animations, warn_of_dropped_frames
    from mark1.io.pictures.datasets import LazyImageDataset
    from mark1.io.pictures.image_directories import check_image_files
    from mark1.io.pictures.image_files import decode_image

    jobs = [
        partial(_read_page, machine, file, output_paths[index] if output_paths else None)
        for index, file in enumerate(files)
    ]
    paths = [as_path(file) for file in files]
    dataset = LazyImageDataset(files, [], lambda index: decode_image(paths[index], files[index]), paths.__getitem__)
    try:
        rows = run_in_processes(jobs)
    except InputError:
        check_image_files(dataset)  # names every unreadable file, not only the first
        raise
    warn_of_dropped_frames([files[index] for index in find_animations(dataset)], "text is read from still pictures")
    return rows


def _read_page(machine: "Machine", file: str, output_path: Path | None) -> Row:
    import numpy as np

    from mark1.ocr.text import read_image

    result = read_image(machine, as_path(file), file)
    if output_path:
        from mark1.io.pages.annotation import write_image

        with prefix_errors(output_path):
            output_path.parent.mkdir(exist_ok=True)
        write_image(result.annotate(), output_path)
    if len(result.characters) > 1:
        row = {"file": file, "label": None, "blank": False, "lamps": None, "meters": None}
    elif result.characters:
        (row,) = _build_slide_rows([file], result.reading, [False])
    else:
        (row,) = _build_slide_rows([file], machine.read(np.zeros(machine.board.cells, bool)), [True])
    return row | {"text": result.text, "characters": [asdict(character) for character in result.characters]}
