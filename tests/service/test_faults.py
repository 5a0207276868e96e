import subprocess
import sys

from tests.support.outside import REPOSITORY, program


def test_no_study_is_lost_through_one_fault_of_each_kind(tmp_path):
    program("redis-server")
    own_mounts = [program("unshare"), "--map-root-user", "--mount"]
    short_form = ["--jobs", "70", "--faults", "7", "--lease-s", "3", "--logs", tmp_path]
    run = subprocess.run(
        [*own_mounts, sys.executable, "-m", "benchmarks.faults", *short_form],
        cwd=REPOSITORY,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert "lease lost: 0" not in run.stdout, "no fault struck in mid-job"
