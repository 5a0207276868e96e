import csv
import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from mandiscan import analyse
from mandiscan.schemas.options import Options
from mandiscan.schemas.results.findings import NOTICE
from mandiscan.schemas.spreadsheets import inert
from mandiscan_cli.main import main
from tests.support import scans
from tests.support.forms import built, dicom


def run(*arguments):
    return CliRunner().invoke(main, ["analyse", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def panoramic(tmp_path):
    (tmp_path / "pan.dcm").write_bytes(built("dx"))
    return tmp_path / "pan.dcm"


def test_the_summary(panoramic):
    output = run(panoramic).stdout
    result = analyse(panoramic)
    for words in (f"{result.mcw.mm:.2f} mm", "intermediate", "Phantom Panoramic", "67 years", NOTICE):
        assert words in output


def test_json_is_the_librarys_result(panoramic):
    ran = run(panoramic, "--json", "--mm-per-px", "0,07", "--age", "70", "--antiresorptive")
    expected = analyse(panoramic, mm_per_px=0.07, age=70, antiresorptive=True)
    assert (ran.exit_code, json.loads(ran.stdout)) == (0, expected.model_dump(mode="json"))


def test_json_lines_answer_the_arguments_in_order(panoramic, tmp_path):
    ran = run(tmp_path / "absent", panoramic, "--json", "--workers", "1")
    refused, measured = map(json.loads, ran.stdout.splitlines())
    assert (ran.exit_code, list(refused), refused["error"]["code"]) == (1, ["error"], "unreadable_file")
    assert measured == analyse(panoramic).model_dump(mode="json")


@pytest.mark.parametrize("command", ["analyse", "submit"])
def test_every_option_is_a_flag(command):
    assert set(Options.model_fields) <= {flag.name for flag in main.get_command(None, command).params}


def test_a_bad_option_is_named(panoramic):
    ran = run(panoramic, "--magnification", "125")
    assert ran.exit_code == 2
    assert "--magnification" in ran.stderr


def test_the_table_never_replaces_an_image(panoramic):
    assert run("--csv", panoramic, panoramic).exit_code == 2
    assert panoramic.read_bytes() == built("dx")


def test_a_table_that_cannot_be_written_is_reported_before_any_work(panoramic, tmp_path):
    ran = run(panoramic, "--csv", tmp_path / "absent" / "table.csv")
    assert (ran.exit_code, ran.stdout) == (1, "")
    assert "No such file" in ran.stderr


def test_a_name_cannot_steer_the_terminal(tmp_path):
    path = tmp_path / os.fsdecode(b"\x1b]0;x\x07\xff.png")
    path.write_bytes(b"")
    output = run(path).stdout
    assert "empty_file" in output
    assert "\x1b" not in output


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("-2", "'-2"),
        ("a;+1", "a;'+1"),
        ("a\t=1", "a\t'=1"),
        ("Anne-Marie", "Anne-Marie"),
    ],
)
def test_text_never_becomes_a_formula(text, cell):
    assert inert(text) == cell


def test_a_mixed_folder_in_parallel(tmp_path):
    tree = {
        "a/pan.dcm": dicom(PatientName="=Müller"),
        "b/pan.dcm": built("dx"),
        "cut.png": built("png")[:999],
    }
    tree |= {f"scan/{n}": data for n, data in enumerate(scans.files(scans.series(scans.clean())))}
    for name, data in tree.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_bytes(data)
    flags = ["--json", "--workers", "2", "--csv", "table.csv", "--overlays", "out"]
    ran = subprocess.run(
        [sys.executable, "-m", "mandiscan_cli", "analyse", "in", *flags], cwd=tmp_path, capture_output=True
    )
    lines = [json.loads(line) for line in ran.stdout.splitlines()]
    assert ran.returncode == 1
    assert [(line["input"], line.get("kind") or line["error"]["code"]) for line in lines] == [
        ("in/cut.png", "damaged_file"),
        ("in/a/pan.dcm", "panoramic"),
        ("in/b/pan.dcm", "panoramic"),
        ("in/scan", "cbct"),
    ]
    with (tmp_path / "table.csv").open(encoding="utf-8-sig") as file:
        cut, first, _, scan = csv.DictReader(file)
    assert (cut["error"], first["patient_name"]) == ("damaged_file", "'=Müller")
    assert "sclerotic left" in scan["regions"]
    assert float(first["mcw_mm"]) == lines[1]["mcw"]["mm"]
    overlays = {path.name: path.read_bytes()[:4] for path in (tmp_path / "out").iterdir()}
    names = ["pan.dcm.overlay.png", "pan.dcm.2.overlay.png", "scan.overlay.png"]
    assert overlays == dict.fromkeys(names, b"\x89PNG")
