"""Tables as people save them give the same cohort, or a message that names the row and the cause."""

import contextlib
import io
import re
import zipfile

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mandiscan.cohorts import table
from mandiscan.cohorts.evaluation import Tuning, train
from mandiscan.cohorts.headings import T_COLUMNS, columns_named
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


def typed(cell):
    with contextlib.suppress(ValueError):
        return float(cell)
    return cell or None


def workbook(*sheets):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the cohort"])
    for text in sheets:
        sheet = book.create_sheet()
        for line in text.splitlines():
            sheet.append([typed(cell) for cell in line.split(",")])
    book.save(file := io.BytesIO())
    return file.getvalue()


FORMS = {
    "workbook": lambda text: workbook("DXA cohort\n\n" + re.sub(r"P0*(\d)", r"\1", text)),
    "one-site": lambda text: text.replace("t_score", "Lowest T-score (DXA)").replace("patient_id", "MRN"),
    "semicolons-and-decimal-commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted-decimal-commas": lambda text: re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', text),
    "tabs": lambda text: text.replace(",", "\t"),
    "title-rows": lambda text: "DXA cohort, 2026; patient_id list\n\n" + text,
    "title-with-quotes": lambda text: '"Bone" study,,,\n' + text,
    "excel-separator-line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "summary-rows": lambda text: text + "Total,-31.2,79.5,1.1,0.3,2\nAverage:,-1.3,3.3,0.05,0,0.1\n",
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
        ("name,t_score,mean,variance,skewness,kurtosis", "no header row that names `patient_id`"),
        ("patient_id,bmd,mean,variance,skewness,kurtosis", "needs a column named t_score"),
        ("patient_id,t_score,mean (px),variance,skewness,kurtosis", "it lacks mean"),
        ("patient_id,t_score,T score,variance,skewness,kurtosis", "two columns are named t_score"),
    ],
)
def test_a_faulty_header(tmp_path, clean, header, cause):
    with pytest.raises(Refusal, match=cause):
        load(tmp_path, with_header(clean, header))


@pytest.mark.parametrize(
    ("heading", "column"),
    [
        ("File name", "file"),
        ("Image", "file"),
        ("Patient no.", "patient_id"),
        ("DXA T score", "t_score"),
        ("T-score L1-L4", "t_score_spine"),
        ("Lumbar spine (L2\N{EN DASH}L4) T-Score", "t_score_spine"),
        ("LS_Tscore", "t_score_spine"),
        ("T-score at the femoral neck", "t_score_femoral_neck"),
        ("FN T-score (SD)", "t_score_femoral_neck"),
        ("Left total hip T-score", "t_score_total_hip_left"),
        ("T-score neck R", "t_score_femoral_neck_right"),
        ("Z-score L1-L4", None),
        ("BMD L1-L4", None),
        ("T-score L1", None),
        ("T-score Ward's", None),
        ("T-score 2019", None),
        ("Total T-score", None),
        ("Test score", None),
    ],
)
def test_what_a_heading_means(heading, column):
    assert columns_named([heading], ["file", "patient_id", *T_COLUMNS], guess=True) == [column]


def test_a_vague_heading_gives_way_to_a_plain_one():
    assert columns_named(["ID", "Patient ID"], ["patient_id"], guess=True) == [None, "patient_id"]
    assert columns_named(["ID"], ["patient_id"], guess=False) == [None]


@pytest.mark.parametrize("cell", ["", "n/a", "Pending"])
def test_a_row_with_no_t_score_is_left_out_and_counted(tmp_path, clean, cell):
    cohort = load(tmp_path, clean.replace("P00003", f"Q,{cell},3.1,0.1,0,0\nP00003"))
    assert train(cohort, Tuning()) == train(load(tmp_path, clean), Tuning())
    assert [(each.row, each.code) for each in cohort.unmeasured] == [(5, "outcome_missing")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "must be CSV text or an .xlsx workbook"),
        (b"PK\x03\x04" + bytes(range(256)) * 9, "The workbook cannot be read"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "Save it as .xlsx with no password"),
        (workbook("patient_id,t_score", "patient_id,t_score"), "Several sheets hold a table"),
        (workbook("\npatient_id,file,t_score\n\n7,a.png,low"), "Row 4: t_score is 'low'"),
    ],
    ids=["empty", "damaged", "xls", "two-sheets", "bad-cell"],
)
def test_a_file_that_is_no_table(tmp_path, content, cause):
    with pytest.raises(Refusal, match=cause):
        load(tmp_path, content)


def test_a_workbook_that_unpacks_past_the_limit():
    with zipfile.ZipFile(file := io.BytesIO(workbook()), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings2.xml", bytes(2**21))
    wide = openpyxl.Workbook()
    for row in range(1, 100):
        wide.active.cell(row, 16384, 1)
    wide.save(sparse := io.BytesIO())
    for content in (file, sparse):
        with pytest.raises(Refusal, match="unpack to at most 1 MB"):
            table.read_table(content.getvalue(), ["patient_id"], key="patient_id", max_bytes=2**20)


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
