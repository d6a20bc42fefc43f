"""The table reader, through read_examples and the commands."""

import io
import warnings
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mark1 import InputError
from mark1._utils.errors import InputWarning
from mark1.textbook import read_examples, train_neuron

XOR_POINTS = [[0, 0], [1, 1], [0, 1], [1, 0]]
XOR_LABELS = ["0", "0", "1", "1"]
XOR_ROWS = "0,0,0\n1,1,0\n0,1,1\n1,0,1\n"


def write_table(text, name="t.csv"):
    Path(name).write_text(text, "utf-8")
    return name


def read_with_warnings(text, **columns):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", InputWarning)
        (examples,) = read_examples(write_table(text), **columns)
    return examples, "\n".join(str(warning.message) for warning in caught)


def prefix_rows(header, prefixes):
    return header + "".join(f"{prefix},{row}\n" for prefix, row in zip(prefixes, XOR_ROWS.split(), strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "x1   x2   class\n0    0    0\n1    1    0\n0    1    1\n1    0    1\n",
        "Lab 1\n\n 0 0 0 \n 1 1 0\n 0\t1 1\n 1 0  1\n",
        "first input  second input  class\n-----  -----  -----\n" + XOR_ROWS.replace(",", "    "),
        "0\t\t0\t0\n1\t1\t0\n0\t1\t\t1\n1\t0\t1\n",
        "0,0 0,0 0\n1,0 1,0 0\n0,0 1,0 1\n1,0 0,0 1\n",
        "| a | b | class |\n|---|---|---|\n|0|0|0|\n|1|1|0|\n|0|1|1|\n|1|0|1|\n",
        "```csv\na,b,class\n" + XOR_ROWS + "```\n",
        "# Exported: 2021-08-11\n# Run 2, of 3\n0,0,0\n1,1,0\n# the other class\n0,1,1\n1,0,1\n# end\n",
        "Samples,4,\nInputs,Inputs,Output\na,b,class\n" + XOR_ROWS,
        '"first\ninput",b,class\n' + XOR_ROWS,
        "a,b,class\nFALSE,FALSE,0\nTRUE,TRUE,0\nFALSE,TRUE,1\nTRUE,FALSE,1\n",
        "2019,2020,result\n" + XOR_ROWS,
        "0,1,class\n" + XOR_ROWS,
        "hours,sleep,note\n" + XOR_ROWS,
    ],
)
def test_read_examples_reads_layout_without_warnings(text):
    examples, warning_text = read_with_warnings(text)
    assert (examples.points, examples.labels, warning_text) == (XOR_POINTS, XOR_LABELS, "")


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
@pytest.mark.parametrize("header", ["a b kind", "a,b,kind", "Exclusive or, of 2 bits\na b kind"])
def test_read_examples_reads_savetxt_header(header, delimiter):
    np.savetxt("t.dat", np.loadtxt(io.StringIO(XOR_ROWS), delimiter=","), header=header, delimiter=delimiter)
    (examples,) = read_examples("t.dat")
    assert (examples.inputs, examples.output) == (["a", "b"], "kind")
    assert (examples.points, examples.labels) == (XOR_POINTS, XOR_LABELS)


@pytest.mark.parametrize(
    ("text", "expected_warning"),
    [
        (prefix_rows("Id,x1,x2,class\n", [1, 2, 3, 4]), "column 'Id'"),
        (prefix_rows("PassengerId,x1,x2,class\n", [10, 20, 70, 70]), "column 'PassengerId'"),
        (prefix_rows("No.,x1,x2,class\n", [5, 6, 7, 8]), "column 'No.'"),
        (prefix_rows("number,x1,x2,class\n", [6, 5, 8, 7]), "column 'number'"),
        (prefix_rows("Student number,x1,x2,class\n", [61, 15, 80, 7]), "column 'Student number'"),
        (prefix_rows("#,x1,x2,class\n", [1, 2, 3, 4]), "column '#'"),
        (prefix_rows("Unnamed: 0,x1,x2,class\n", [0, 1, 2, 3]), "column 'Unnamed: 0'"),
        (prefix_rows(",x1,x2,class\n", [7, 2, 9, 4]), "column 1"),
        (prefix_rows('"","x1","x2","class"\n', ['"1"', '"2"', '"3"', '"4"']), "column 1"),
        (prefix_rows('"x1","x2","class"\n', ['"a"', '"b"', '"c"', '"d"']), "column 1"),
        (prefix_rows("", [1, 2, 3, 4]), "column 1"),
        (prefix_rows("name,x1,x2,class\n", ["Ann", "Bo", "Cy", "Di"]), "column 'name'"),
        (prefix_rows("label,x1,x2,class\n", ["no", "no", "yes", "yes"]), "column 'label'"),
        ("x1,x2,out,id\n0,0,0,1\n1,1,0,2\n0,1,1,3\n1,0,1,4\n", "column 'id'"),
        ("x1,x2,out,Remarks\n0,0,0,\n1,1,0,odd\n0,1,1,\n1,0,1,\n", "column 'Remarks'"),
        ("x1,,x2,class\n0,,0,0\n1,,1,0\n0,,1,1\n1,,0,1\n", "column 2, which is empty"),
        ("a,b,class\ncm,kg,\n" + XOR_ROWS, "line 2"),
        ("a,b,class\n-,-,\n" + XOR_ROWS, "line 2"),
        ("0,1,2\n" + XOR_ROWS, "line 1 (0, 1, 2) as the header"),
        ("class,x1,x2\n0,0,0\n0,1,1\n1,0,1\n1,1,0\n", "column 'class' is the class"),
        ("y,x1,x2\n0,0,0\n0,1,1\n1,0,1\n1,1,0\n", "column 'y' is the class"),
        ("a,b,kind_0,kind_1\n0,0,1,0\n1,1,1,0\n0,1,0,1\n1,0,0,1\n", "columns 3 to 4 as one-hot"),
        ("a,b,class_0,class_1\n0,0,1,0\n1,1,1,0\n0,1,0,1\n1,0,0,1\n", "columns 3 to 4 as one-hot"),
    ],
)
def test_read_examples_warns_of_skipped_rows_and_columns(text, expected_warning):
    examples, warning_text = read_with_warnings(text)
    assert (examples.points, examples.labels) == (XOR_POINTS, XOR_LABELS)
    assert expected_warning in warning_text
    assert train_neuron(examples).stop_reason == "not_separable"


@pytest.mark.parametrize("columns", [None, ["a", "b", "class"]])
@pytest.mark.parametrize("export", [pd.DataFrame.to_csv, pd.DataFrame.to_string])
def test_read_examples_reads_pandas_export(export, columns):
    frame = pd.DataFrame(np.loadtxt(io.StringIO(XOR_ROWS), delimiter=","), columns=columns)
    examples, _ = read_with_warnings(export(frame))
    assert (examples.points, examples.labels) == (XOR_POINTS, XOR_LABELS)


@pytest.mark.parametrize(
    ("text", "columns", "expected_inputs"),
    [
        (prefix_rows("x1,x2,x3,class\n", [0, 1, 2, 3]), {}, ["x1", "x2", "x3"]),
        (prefix_rows("hours,a,b,class\n", [1, 2, 3, 4]), {}, ["hours", "a", "b"]),
        (prefix_rows("index,a,b,class\n", [1.5, 1.3, 1.4, 1.6]), {}, ["index", "a", "b"]),
        (prefix_rows("row,a,b,class\n", [0, 0, 1, 1]), {}, ["row", "a", "b"]),
        (prefix_rows("atomic number,a,b,class\n", [3, 8, 11, 17]), {}, ["atomic number", "a", "b"]),
        (prefix_rows("i,u,v,class\n", [3, 5, 9, 1]), {}, ["i", "u", "v"]),
        ("a,b,number\n0,0,0\n0,1,1\n1,0,2\n1,1,3\n", {}, ["a", "b"]),
        ("a,b,pattern\n0,0,T\n0,1,L\n1,0,X\n1,1,O\n", {}, ["a", "b"]),
        ("pitch,length,note\n440,1,A\n494,2,B\n442,2,A\n490,1,B\n", {}, ["pitch", "length"]),
        ("links,caps,spam\n1,2,ham\n3,4,spam\n0,1,ham\n7,7,spam\n", {}, ["links", "caps"]),
        ("x_1,x_2,x_3\n0,0,1\n0,1,0\n1,0,1\n1,1,0\n", {}, ["x_1", "x_2"]),
        (prefix_rows("target,a,b,met\n", [10, 25, 30, 45]), {}, ["target", "a", "b"]),
        (prefix_rows("id,a,b,class\n", [1, 2, 3, 4]), {"inputs": ["id", "a"]}, ["id", "a"]),
        ("1,1,target\n0,0,lure\n0,1,lure\n1,0,lure\n", {}, ["x1", "x2"]),
        ("1,2,3,4,5\n3,1,1,2,5\n2,2,4,4,1\n1,5,3,1,1\n", {}, ["x1", "x2", "x3", "x4"]),
        ("0,a\n1,a\n2,b\n3,b\n", {}, ["x1"]),
        ("number,odd\n0,0\n1,1\n2,0\n3,1\n", {}, ["number"]),
        ("0,1,1\n1,0,1\n0,0,0\n1,1,0\n", {}, ["x1", "x2"]),
        ("0,0,1\n0,1,0\n1,0,1\n1,1,0\n", {}, ["x1", "x2"]),
    ],
)
def test_read_examples_keeps_inputs_that_resemble_index(text, columns, expected_inputs):
    examples, _ = read_with_warnings(text, **columns)
    assert (examples.inputs, len(examples.points)) == (expected_inputs, 4)


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1.200", "900", "2,5"], ";", ["1200", "900", "2.5"]),
        (["1.200", "900", "2.5"], ";", ["1.2", "900", "2.5"]),
        (["1,200", "2,125", "3"], ";", ["1.2", "2.125", "3"]),
        (["1.200", "2.125", "3"], ",", ["1.2", "2.125", "3"]),
        (["1.200", "1.234.567", "3"], "\t", ["1200", "1234567", "3"]),
        (['"1,200"', '"-1,234.5"', "3"], ",", ["1200", "-1234.5", "3"]),
        (["1\u00a0200,5", "12 000", "1'500"], ";", ["1200.5", "12000", "1500"]),
    ],
)
def test_read_examples_resolves_thousands_separators(cells, separator, expected):
    examples, _ = read_with_warnings("".join(f"{cell}{separator}a\n" for cell in cells))
    assert examples.points == [[Decimal(number)] for number in expected]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["café", "cafe\u0301", "CAFÉ"], ["café"]),
        (["dog", "dog.", "ｄｏｇ", "dog\u200b"], ["dog"]),
        (["1", "+1", "1.0", "1.000e+00", "-1"], ["-1", "1"]),
        (["1.2", "1.10", "1.1"], ["1.1", "1.10", "1.2"]),
        (["1", "01", "001", "10"], ["001", "01", "1", "10"]),
        (["+", "-", "0"], ["0", "+", "-"]),
        (["none", "None", "na"], ["na", "none"]),
        (["NA", "SA", "EU", "AS", "AF"], ["AF", "AS", "EU", "NA", "SA"]),
    ],
)
def test_read_examples_groups_labels_into_classes(labels, expected):
    examples, _ = read_with_warnings("x,class\n" + "".join(f"5,{label}\n" for label in labels))
    assert examples.classes == expected


@pytest.mark.parametrize(
    ("labels", "step", "expected_output"),
    [("123", 7, "column 1"), ("abc", 0.5, "column 1"), ("011", 1, "column 3")],
)
def test_read_examples_takes_first_column_as_class_only_before_measurements(labels, step, expected_output):
    examples, warning_text = read_with_warnings(
        "".join(f"{labels[row % 3]},0,{65 + row * step}\n" for row in range(26))
    )
    assert examples.output == expected_output
    assert ("column 1 is the class" in warning_text) == (expected_output == "column 1")


def test_train_neuron_finds_positive_by_spelling_then_value():
    assert train_neuron([[0], [1], [2]], ["1.1", "1.2", "1.10"], positive="1.10").targets == [0, 0, 1]
    assert train_neuron([[0], [1]], ["01", "02"], positive=1).targets == [1, 0]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("0,,\n0,1,1\n1,0,1\n1,1,0\n", "line 1, column 2: the cell is empty"),
        ("0\n0,1,1\n1,0,1\n1,1,0\n", "line 1 has 1 cells"),
        ("0 1\n0 1 1\n1 0 1\n1 1 0\n", "line 1 has 2 cells"),
        ("a,b,c\n,,cat\n0,1,cat\n1,0,dog\n", "line 2, column 'a': the cell is empty"),
        ("a,b,c\nNA,NA,target\n0,1,lure\n1,0,target\n", "line 2, column 'a': 'NA'"),
        ("NA,NA,bird\n0,1,cat\n1,0,dog\n", "line 1, column 1: 'NA'"),
        ("a,b,c\n?,?,bird\n0,1,cat\n1,0,dog\n", "line 2, column 'a': '?'"),
        ("(0.5),(0.2),0\n0.1,0.3,0\n0.8,0.6,1\n", "line 1, column 1: '(0.5)' is not a number"),
        ("0,1,2\n1,0,1\n2,2,0\n", "line 1 (0, 1, 2) may be the header or data"),
        ("400,410,kind\n1,2,a\n2,1,a\n3,3,b\n4,1,b\n", "line 1 (400, 410, kind) may be the header or data"),
        ("2019,2020,2021\n" + XOR_ROWS, "line 1 (2019, 2020, 2021) may be the header or data"),
        ("a b kind\n7 0 0 0\n2 1 1 0\n9 0 1 1\n", "the header names 3 columns, but line 2 has 4"),
        ("a b class\n0 0 big cat\n1 1 big dog\n2 0 big cat\n", "the header names 3 columns, but line 2 has 4"),
        ("class,age,survived\n1,22,0\n3,38,1\n2,26,1\n", "column 'class', column 'survived' may each be the class"),
        ("x,y,c\n5 cm,1,a\n6 cm,2,b\n", "line 2, column 'x': '5 cm' is not a number"),
        ("x;c\n1.200;1\n900;0\n", "line 2, column 'x': the point in 1.200 may mark decimals or thousands"),
        ("x\tc\n1.200\t1\n900\t0\n", "write 1200 or 1.2000"),
        ('x,c\n"1,200",1\n5,0\n', "the comma in 1,200"),
        ("x,c\n1,200,a\n2,500,b\n", "the header names 2 columns, but line 2 has 3"),
        *[
            (f"x,class\n0,a\n1,a\n3,{marker}\n5,b\n", "line 4, column 'class': the class is missing")
            for marker in ("NA", "NaN", "#N/A", "null", "?", "-", "")
        ],
        ("x1,x2,class\n0,0,\n1,1,\n", "line 2, column 'class': the class is missing"),
        ("id,x,c\n1,0,0\n2,1,1\n3,1,1\nSumme,2,2\n", "line 5, column 'id'"),
        ("colour,x,class\nred,0,0\nred,1,1\nblue,1,1\n", "column 'colour' holds no numbers"),
        ("class,label,x\n0,1,0\n1,0,1\n", "name one with --output"),
        ('x,c\n0,"a\n1,b\n', "line 2: a quoted cell is not closed"),
    ],
)
def test_read_examples_rejects_invalid_table(text, expected_message):
    with pytest.raises(InputError) as error:
        read_examples(write_table(text))
    assert expected_message in str(error.value)


@pytest.mark.parametrize(("name", "member"), [("t.xlsx", "a"), ("t.ods", "content.xml"), ("t.csv", "xl/workbook.xml")])
def test_commands_reject_spreadsheets(cli, name, member):
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr(member, "")
    Path("old.xls").write_bytes(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")
    for file in (name, "old.xls"):
        cli("neuron", file).assert_rejected("Excel", "export the sheet as CSV")
        cli("board", "cords", file).assert_rejected("Excel", "export the sheet as CSV")


@given(
    st.lists(
        st.tuples(st.decimals(-9, 9, places=2), st.decimals(-9, 9, places=1), st.sampled_from(["a", "b c", "7"])),
        min_size=1,
        max_size=8,
    ),
    st.sampled_from([",", ";", "\t", "   ", " | "]),
    st.sampled_from(["", "Results of lab 1\n\n", "# 2 inputs\n"]),
)
def test_read_examples_returns_written_rows(rows, separator, title):
    lines = [separator.join(map(str, row)) for row in [("u", "v", "class"), *rows]]
    examples, _ = read_with_warnings(title + "\n".join(lines))
    assert [(*point, label) for point, label in zip(examples.points, examples.labels, strict=True)] == rows


@given(st.lists(st.text('01.,; \t"#-a|', max_size=9), max_size=5))
def test_read_examples_raises_only_input_errors(lines):
    try:
        examples, _ = read_with_warnings("\n".join(lines))
    except InputError:
        return
    assert len(examples.points) == len(examples.labels) > 0
