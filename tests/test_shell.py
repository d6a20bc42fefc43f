import shlex
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mark1._utils.shell import join_command


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        (r"scenarios\a.toml", r"scenarios\a.toml"),
        ("stimuli.letters=АБВ", "stimuli.letters=АБВ"),
        (r"D:\my pictures\a.png", r'"D:\my pictures\a.png"'),
        ("my pictures\\", r'"my pictures\\"'),
        ("a&b", '"a&b"'),
        ("it's", '"it\'s"'),
        ('stimuli.faces=["a|b", "c"]', '"stimuli.faces=[""a|b"", ""c""]"'),
        ("%PATH% x", '^%PATH^%" x"'),
        ("", '""'),
    ],
)
def test_join_command_quotes_for_cmd_on_windows(argument, expected, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        command = join_command(["mark1", argument])
    assert command == f"mark1 {expected}"


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX quoting")
@given(st.lists(st.text()))
def test_join_command_round_trips_on_posix(arguments):
    assert shlex.split(join_command(arguments)) == arguments
