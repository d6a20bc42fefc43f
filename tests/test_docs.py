"""Every example in the manual runs: a page's blocks in order, in one directory."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

from mark1.experiments.scenario import Scenario

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# Blocks marked `console` install things, serve for ever or need outside data, and are not run.
# A block marked `output` is part of what the preceding command prints.
BLOCK = re.compile(r"^```(python|sh|output|toml|text|csv)(?: title=(\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)


def list_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda p: p.name)
def test_manual_examples_run(page, cli):
    for download in re.findall(r"download \[.*?\]\((.*?)\)", page.read_text()):
        shutil.copy(page.parent / download, ".")
    names = {}
    for language, file, text in BLOCK.findall(page.read_text()):
        if file:
            Path(file).write_text(text)
        elif language == "python":
            exec(text, names)
        elif language == "sh":
            for line in text.replace("\\\n", "").splitlines():
                command, *arguments = shlex.split(line, comments=True)
                done = cli(*arguments)
                assert (command, done.code) == ("mark1", 0), f"{line}\n{done.err}"
        elif language == "output":
            assert " ".join(text.split()) in " ".join(done.out.split())


def test_mail_sorting_example_trades_errors_for_throughput(capsys):
    runpy.run_path(str(ROOT / "examples" / "mail_sorting.py"), run_name="__main__")
    rows = {int(words[0]): words for words in map(str.split, capsys.readouterr().out.splitlines())}
    throughputs = {exposure: float(words[2]) for exposure, words in rows.items()}
    error_rates = {exposure: float(words[6].rstrip("%")) for exposure, words in rows.items()}
    assert throughputs[110] == pytest.approx(120, abs=8)  # the arrival rate
    assert 75 < throughputs[600] < 2 * 60 / 1.35  # two machines, less their repairs
    assert error_rates[110] < 5 < 50 < error_rates[50]
    assert Path("mail_sorting.png").exists()


def test_scenario_reference_lists_every_key():
    reference = "".join((ROOT / "docs" / page).read_text() for page in ("scenarios.md", "imperfections.md"))
    keys = {key.rpartition(".")[2] for key in Scenario.list_dotted_keys()}
    assert not [key for key in keys if not re.search(rf"`\[*{key}\]*`", reference)]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in list_anchors(target), f"{path}#{anchor}"


def test_pages_named_in_source_exist():
    sources = [*(ROOT / "mark1").rglob("*.py"), *(ROOT / "benchmarks").rglob("*.py")]
    paths = {path for source in sources for path in re.findall(r"docs/[\w/-]+\.md", source.read_text())}
    assert paths
    assert not [path for path in paths if not (ROOT / path).exists()]
