import subprocess
import sys

from tests.support.outside import REPOSITORY, program


def test_hosts_that_share_only_redis_and_s3_lose_nothing_when_one_is_cut_off(tmp_path):
    for name in ("weed", "redis-server", "ip", "nsenter"):
        program(name)
    # With process ids of its own, nothing in there can outlive the test.
    apart = [program("unshare"), "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
    scenario = [sys.executable, "-m", "tests.service.machines", tmp_path]
    run = subprocess.run([*apart, *scenario], cwd=REPOSITORY, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
