import json

from click.testing import CliRunner

from mandiscan import analyse
from mandiscan_cli.main import main
from tests.support import scans
from tests.support.service import free_port, panoramic_dicom


def run(url, key, *arguments):
    environment = {"MANDISCAN_URL": url, "MANDISCAN_API_KEY": key}
    return CliRunner().invoke(main, ["submit", *map(str, arguments)], env=environment, catch_exceptions=False)


def test_a_folder_gets_the_same_results_as_here(clinic, tmp_path):
    (tmp_path / "scan").mkdir()
    for number, data in enumerate(scans.files(scans.series(scans.clean()))):
        (tmp_path / "scan" / str(number)).write_bytes(data)
    (tmp_path / "empty.png").write_bytes(b"")
    (tmp_path / "pan.dcm").write_bytes(panoramic_dicom())
    ran = run(clinic.url, clinic.key("submit"), tmp_path, "--json", "--age", "40", "--overlays", tmp_path)
    empty, panoramic, scan = map(json.loads, ran.stdout.splitlines())
    assert (ran.exit_code, empty["error"]["code"]) == (1, "empty_file")
    assert panoramic["diagnosis"]["label"] == "not_applicable"
    assert panoramic["mcw"]["mm"] == analyse(panoramic_dicom()).mcw.mm
    assert scan["regions"] == analyse(tmp_path / "scan").model_dump(mode="json")["regions"] != []
    assert len(list(tmp_path.glob("*.overlay.png"))) == 2


def test_the_summary_names_the_analysis(clinic, tmp_path):
    (tmp_path / "pan.dcm").write_bytes(panoramic_dicom())
    ran = run(clinic.url, clinic.key(), tmp_path / "pan.dcm")
    (analysis,) = clinic.client().get("/v1/analyses").json()["items"]
    assert ran.exit_code == 0
    assert analysis["id"] in ran.stdout


def test_a_wrong_key_or_address_ends_the_run(clinic, tmp_path):
    (tmp_path / "image").write_bytes(b"x")
    for url, words in [
        (clinic.url, "key"),
        (f"http://127.0.0.1:{free_port()}", "cannot be reached"),
        (clinic.url.removeprefix("http://"), "http://"),
    ]:
        ran = run(url, "wrong", tmp_path / "image", "--retries", "0")
        assert (ran.exit_code, ran.stdout) == (1, "")
        assert words in ran.stderr
