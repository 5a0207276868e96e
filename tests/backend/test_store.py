import os
import shutil

import pytest
from click import ClickException

from mandiscan.backend.store import Store
from mandiscan.runtime.settings import Settings
from mandiscan_cli.private_redis import connected
from tests.support.outside import program
from tests.support.parts import Part
from tests.support.service import free_port, wait_for


def test_a_password_reaches_celery_however_the_url_gives_it(tmp_path):
    port, socket = free_port(), Settings(data_dir=tmp_path).redis_socket
    socket.parent.mkdir(exist_ok=True)
    server = [program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--unixsocket", socket]
    secret = "p%40s%2Fs%25"
    urls = [
        f"redis://127.0.0.1:{port}/2?password={secret}",
        f"redis://127.0.0.1:{port}?db=2&username=default&password={secret}",
        f"redis://default:{secret}@127.0.0.1:{port}/2",
        f"unix://{socket}?db=2&password={secret}",
        f"unix://:{secret}@{socket}?db=2",
    ]
    with Part([*server, "--requirepass", "p@s/s%"], os.environ, tmp_path / "redis.log"):
        for count, url in enumerate(urls, 1):
            store = Store(Settings(redis_url=url))
            wait_for(store.answers)
            store.celery.send_task("analyse", queue="panoramic", ignore_result=True)
            assert store.redis.llen("panoramic") == count


def test_a_data_folder_keeps_its_server_whatever_is_on_the_path(tmp_path, monkeypatch):
    def server(name):
        with connected(Settings(data_dir=tmp_path / name)) as store:
            return store.redis.info()["executable"]

    (tmp_path / "bin").mkdir()
    installed = tmp_path / "bin/redis-server"
    installed.symlink_to(program("redis-server"))
    monkeypatch.setenv("PATH", "")
    bundled = server("first")
    monkeypatch.setenv("PATH", str(installed.parent))
    assert (server("first"), server("second")) == (bundled, str(installed))
    monkeypatch.setenv("PATH", "")
    assert server("second") == str(installed)
    shutil.rmtree(installed.parent)
    with pytest.raises(ClickException, match="written by redis-server"):
        server("second")
