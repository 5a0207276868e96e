from click.testing import CliRunner

from mandiscan_cli.main import main
from tests.support.pictures import bare_png


def test_a_listed_unit_is_calibrated_settled_and_removed(clinic):
    def run(*arguments):
        environment = {"MANDISCAN_URL": clinic.url, "MANDISCAN_API_KEY": clinic.key()}
        return CliRunner().invoke(main, ["units", *arguments], env=environment, catch_exceptions=False)

    unit = clinic.analyse(bare_png(2.8))["study"]["unit"]

    assert run("list").stdout == f"{unit['id']}  {unit['name']}: no saved scale; 1 of 1 waiting\n"
    assert run("save", "--mm-per-px", "0.12").exit_code == 2
    assert "decimal point" in run("save", unit["id"], "--mm-per-px", "0.959").output
    assert "mm_per_px 0.12; 1 of 1 waiting" in run("save", unit["id"], "--mm-per-px", "0,12").stdout
    assert "Queued: 1." in run("settle", unit["id"]).stdout
    assert run("remove", unit["id"]).exit_code == 0
    assert "no saved scale" in run("list").stdout
