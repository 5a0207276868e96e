"""Tables as people save them give the same cohort, or a message that names the row and the cause."""

import contextlib
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mandiscan.cohorts import table
from mandiscan.cohorts.evaluation import Tuning, train
from mandiscan.cohorts.loading import load_cohort
from mandiscan.schemas.errors import Refusal
from tests.support.cohorts import feature_rows, load_rows, write_table


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return write_table(tmp_path_factory.mktemp("clean") / "clean.csv", feature_rows(24)).read_text()


def load(folder, content):
    path = folder / "saved.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_cohort(path, workers=1)


def with_header(text, header):
    return header + text[text.index("\n") :]


def with_names(text):
    return re.sub(r"(?m)^P", "Müller-Çelik ", text)


FORMS = {
    "semicolons-and-decimal-commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted-decimal-commas": lambda text: re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', text),
    "tabs": lambda text: text.replace(",", "\t"),
    "title-rows": lambda text: "DXA cohort, 2026; patient_id list\n\n" + text,
    "title-with-quotes": lambda text: '"Bone" study,,,\n' + text,
    "excel-separator-line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "upper-case": str.upper,
    "typed-headings": lambda text: with_header(
        text, "Patient ID,T-Score,Mean (mm),Variance,Skewness,Kurtosis"
    ),
    "blank-rows": lambda text: text.replace("\n", "\n\n,,,,,\n"),
    "spaces": lambda text: text.replace(",", " , "),
    "spaces-round-quotes": lambda text: re.sub(r"([^,\n]+)", r' "\1" ', text),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "trailing-delimiter": lambda text: text.replace("\n", ",\n"),
    "first-column-empty": lambda text: re.sub(r"(?m)^", ",", text),
    "typographic-minus": lambda text: text.replace("-", "\N{MINUS SIGN}"),
    "repeated-header": lambda text: text.replace("P00010", text.split()[0] + "\nP00010"),
    "sorted-otherwise": lambda text: "\n".join([text.split()[0], *text.split()[:0:-1]]),
    "identifiers-as-numbers": lambda text: re.sub(r"P0*(\d)", r"\1", text),
    "utf-8-bom": lambda text: with_names(text).encode("utf-8-sig"),
    "utf-16": lambda text: with_names(text).replace(",", "\t").encode("utf-16"),
    "windows-1252": lambda text: with_names(text).encode("cp1252"),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_same_model(tmp_path, clean, form):
    expected = train(load(tmp_path, clean), Tuning())
    assert train(load(tmp_path, FORMS[form](clean)), Tuning()) == expected


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("Q,-2.7,3.1,0.1,0,abc", "kurtosis is 'abc', which is not a plain number"),
        ("Q,-2.7,3.1 mm,0.1,0,0", "mean is '3.1 mm'"),
        ('Q,-2.7,"1.234,5",0.1,0,0', "mean is '1.234,5'"),
        ("Q,-2.7,inf,0.1,0,0", "mean is 'inf'"),
        ("Q,-2.7,1e999,0.1,0,0", "mean is '1e999', outside"),
        ("Q,-27,3.1,0.1,0,0", "t_score is '-27', outside -10 to 10"),
        ("Q,<-2.5,3.1,0.1,0,0", "t_score is '<-2.5'"),
        ("Q,,3.1,0.1,0,0", "t_score is empty"),
        ("Q,n/a,3.1,0.1,0,0", "t_score is empty"),
        (",-2.7,3.1,0.1,0,0", "patient_id is empty"),
        ("Q,-2.7,3.1", "variance is empty"),
        ("Q,-2,7,3.1,0.1,0,0", "it has more cells than the header"),
        ("Q,-2,7,3.1,0.1,0,", "it has more cells than the header"),
        ('"Q,-2.7,3.1,0.1,0,0', "a quote is left open"),
        ("Q,\x1b[2J,3.1,0.1,0,0", r"t_score is '\x1b[2J'"),
    ],
)
def test_a_faulty_row_is_named_as_a_spreadsheet_numbers_it(tmp_path, clean, row, cause):
    with pytest.raises(Refusal, match=re.escape(f"Row 7: {cause}")):
        load(tmp_path, "Title\n\n" + clean.replace("P00003", row + "\nP00003"))


@pytest.mark.parametrize("later", ["", ',gap of 1"'])
def test_an_open_quote_in_an_unused_column_swallows_no_rows(tmp_path, clean, later):
    text = clean.replace("kurtosis", "kurtosis,remark").replace("\nP00020", ',"check\nP00020')
    text = text.replace("\nP00022", later + "\nP00022")
    with pytest.raises(Refusal, match="Row 21: a quote is left open"):
        load(tmp_path, text)


def test_a_remark_may_run_over_lines(tmp_path, clean):
    text = clean.replace("kurtosis", "kurtosis,remark").replace("\nP00022", ',"two\nlines"\nP00022')
    cohort = load(tmp_path, text)
    assert len(cohort.features) == 24
    assert cohort.notes == ["Columns that were not used: 'remark'."]


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("id,t_score,mean,variance,skewness,kurtosis", "no header row that names `patient_id`"),
        ("patient_id,bmd,mean,variance,skewness,kurtosis", "needs a column named t_score"),
        ("patient_id,t_score,mean (px),variance,skewness,kurtosis", "it lacks mean"),
        ("patient_id,t_score,T score,variance,skewness,kurtosis", "two columns are named t_score"),
    ],
)
def test_a_faulty_header(tmp_path, clean, header, cause):
    with pytest.raises(Refusal, match=cause):
        load(tmp_path, with_header(clean, header))


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04" + bytes(range(256)) * 9])
def test_a_file_that_is_no_table(tmp_path, content):
    with pytest.raises(Refusal, match="save a workbook as CSV"):
        load(tmp_path, content)


def test_a_table_past_the_limit(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(table.MAX_TABLE_BYTES + 1)
    with pytest.raises(Refusal, match="at most 100 MB"):
        load_cohort(tmp_path / "huge.csv")


def test_every_faulty_row_is_counted(tmp_path):
    with pytest.raises(Refusal, match=r"(?s)Row 2: .*Row 11: .*And 30 more"):
        load_rows(tmp_path, [row | {"mean": "?"} for row in feature_rows(40)])


PIECES = st.sampled_from([*b',;\t"\n\r\0-.e9', 0xFF]).map(lambda byte: bytes([byte])) | st.binary(max_size=6)


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(0, 1000), st.integers(0, 9), PIECES), min_size=1, max_size=4))
def test_a_damaged_table_gives_a_sound_cohort_or_a_refusal(tmp_path, clean, edits):
    data = bytearray(clean.encode())
    for start, length, piece in edits:
        data[start : start + length] = piece
    with contextlib.suppress(Refusal):
        cohort = load(tmp_path, bytes(data))
        assert np.isfinite(cohort.features).all()
        assert 20 <= len(cohort.features) == len(cohort.groups) <= 24
