"""Animated files and arrays of frames, as moving slides."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import mark1
from mark1._utils.errors import InputWarning
from mark1.io.pictures.animations import resample_frames

IDENTITY = {"frame": "whole", "size": 1, "stroke": 1}
MOVING = mark1.move_slides(mark1.shapes(["square", "cross", "triangle"], size=0.5), step=2)
FRAMES = MOVING.pictures[0]


def write_animation(path, frames=FRAMES, ink=(0, 0, 0, 255), paper=(255, 255, 255, 255), **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    first, *others = (Image.fromarray(np.where(frame[..., None], ink, paper).astype(np.uint8)) for frame in frames)
    first.save(path, save_all=True, append_images=others, **{"duration": 100, **options})
    return path


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("partial.gif", {"optimize": True}),
        ("light.gif", {"ink": (255, 255, 0, 255), "paper": (0, 0, 0, 255)}),
        ("transparent.gif", {"paper": (0, 0, 0, 0), "disposal": 2}),
        ("instant.gif", {"duration": 0}),
        ("rounded.gif", {"duration": [30, 40, 30]}),
        ("lossless.webp", {"lossless": True}),
        ("animated.apng", {}),
    ],
)
def test_images_reads_every_frame(name, options):
    assert np.array_equal(mark1.images([write_animation(name, **options)], **IDENTITY).pictures[0], FRAMES)


def test_images_restores_merged_frames_and_stretches_short_files():
    files = [
        write_animation(f"{index}.gif", FRAMES[order]) for index, order in enumerate([[0, 0, 1, 2], [0, 1], [2] * 4])
    ]
    expected = FRAMES[[[0, 0, 1, 2], [0, 0, 1, 1], [2, 2, 2, 2]]]
    assert np.array_equal(mark1.images(files, **IDENTITY).pictures, expected)


def test_images_ignores_pause_when_like_has_as_many_frames():
    like = mark1.Slides(MOVING.pictures, MOVING.labels)
    with Image.open(write_animation("a.gif", duration=[100, 100, 3000])) as image:
        assert np.array_equal(mark1.images([image], like=like).pictures[0], FRAMES)
        assert image.tell() == 0


def test_images_gives_all_frames_one_framing():
    frames = mark1.images([write_animation("a.gif")], size=0.7, stroke=1).pictures[0]
    assert [np.flatnonzero(frame.any(axis=0))[[0, -1]].tolist() for frame in frames] == [[7, 16], [5, 14], [3, 12]]


@given(st.lists(st.integers(1, 30), min_size=1, max_size=8), st.integers(1, 60))
def test_resample_frames_keeps_order_and_every_frame_that_fits(repeats, frames):
    indices = resample_frames(np.array(repeats), frames)
    assert (len(indices), indices[0], len(set(indices))) == (frames, 0, min(frames, len(repeats)))
    assert indices.tolist() == sorted(indices)
    assert np.bincount(resample_frames(np.array(repeats), sum(repeats))).tolist() == repeats


def test_images_reads_first_frame_for_still_slides():
    for name in ("a/1.png", "a/2.png", "b/1.png"):
        write_animation(f"set/{name}", FRAMES[:1])
    write_animation("set/a/3.gif")
    with pytest.warns(InputWarning, match="first frame of set/a/3.gif, since most pictures are still"):
        stills = mark1.images("set", **IDENTITY)
    with pytest.warns(InputWarning, match="first frame"):
        single = mark1.images(["set/a/3.gif"], like=stills)
    assert np.array_equal((stills + single).pictures, FRAMES[[0] * 5])


def test_images_rejects_truncated_animation_and_upright_frame():
    Path("cut.gif").write_bytes(Path(write_animation("a.gif")).read_bytes()[:-12])
    with pytest.raises(mark1.InputError, match=r"cut\.gif: the image is truncated"):
        mark1.images(["a.gif", "cut.gif"])
    with pytest.raises(mark1.InputError, match="'upright', which would remove motion"):
        mark1.images(["a.gif"], frame="upright")


@pytest.mark.parametrize("order", [[0, 1], [0, 1, 2], [0, 1, 2, 0], [0, 1, 2, 2, 2]])
def test_images_reads_array_of_frames(order):
    pictures = MOVING.pictures[:, order]
    np.savez("set.npz", images=pictures * 255, labels=MOVING.labels.astype(str))
    for source in (pictures, "set.npz", np.repeat(pictures[..., None], 3, axis=4)):
        assert np.array_equal(mark1.images(source, **IDENTITY).pictures, pictures)


def test_images_distinguishes_frames_from_channels():
    grey = MOVING.shades
    with pytest.warns(InputWarning, match="set frames=3 if it is time"):
        assert mark1.images(grey).frames == 1
    assert mark1.images(grey, frames=3).frames == mark1.images(grey, like=MOVING).frames == 3
    red_ink = MOVING.pictures[:, -1:] * np.array([1, 0, 0])[:, None, None]
    assert np.array_equal(mark1.images(red_ink, **IDENTITY).pictures, MOVING.pictures[:, -1])


def test_commands_preview_learn_and_read_animations(cli):
    for index, (frames, label) in enumerate(zip(MOVING.pictures, MOVING.labels, strict=True)):
        write_animation(f"set/{label}/{index}.gif", frames)
    assert np.shape(cli("preview", "set", "--json").json[0]["cells"]) == (3, 20)
    assert "frame 3 of 3" in cli("preview", "set/up/2.gif").out
    cli("board", "fit", "images", "--set", "stimuli.train=set", "--out", "a.csv").assert_rejected("still slides only")
    changes = {"stimuli.train": "set", "wiring.board": "delayed", "machine.preset": "ideal", "stimuli.stroke": 1}
    mark1.save(mark1.run("images", changes | {"stimuli.test": "set"}).machine, "machine.npz")
    rows = cli("read", "machine.npz", "set/left/0.gif", "set/up/2.gif", "--json").json
    assert [row["label"] for row in rows] == ["left", "up"]
    cli("read", "machine.npz", "set/up/2.gif", "--text").assert_rejected("trained on 3 frames")


def test_images_detects_polarity_of_each_animation_despite_blank_frame():
    frames = np.concatenate([FRAMES, np.zeros_like(FRAMES[:1])])
    light = write_animation("light.gif", frames, ink=(255, 255, 255, 255), paper=(0, 0, 0, 255))
    slides = mark1.images([write_animation("dark.gif", frames), light, "dark.gif"], **IDENTITY)
    assert np.array_equal(slides.pictures, [frames] * 3)


@pytest.mark.parametrize("side", [20, 512])
def test_images_rejects_too_many_frames(side, monkeypatch):
    monkeypatch.setattr("mark1.io.pictures.animations.MAX_FRAMES", 2)
    path = write_animation("a.gif", np.pad(FRAMES, [(0, 0), (0, 0), (0, side - 20)]))
    with pytest.raises(mark1.InputError, match=f"at most 2 frames .* got 3 frames of {side}×20"):
        mark1.images([path])


def test_read_notes_mismatch_of_motion(cli):
    for name, slides in [("moving.npz", MOVING), ("text.npz", mark1.letters("EX", "dejavu-sans"))]:
        machine = mark1.Machine(mark1.random_board("delayed"), preset="ideal")
        mark1.train(machine, slides, epochs=1)
        mark1.save(machine, name)
    files = write_animation("moving.gif"), write_animation("still.gif", FRAMES[:1])
    assert "nothing moves in still.gif, but" in cli("read", "moving.npz", *files).err
    assert "first frame of moving.gif, since" in cli("read", "text.npz", *files).err
