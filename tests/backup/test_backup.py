"""The two commands, on real Redis servers and folders. test_keeping.py starts a service on a restored one."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

from mandiscan.backend import refcounts
from mandiscan.backend.lost_records import RecordsLost, check_records
from mandiscan.backend.refcounts import StoredFile
from mandiscan.backend.transactions import transact
from mandiscan.backup import records
from mandiscan.backup.folder import BackupFolder
from mandiscan.runtime.settings import Settings
from mandiscan_cli.main import main
from mandiscan_cli.private_redis import connected


def run(command, data_dir, folder, exit_code=0):
    outcome = CliRunner().invoke(
        main, [command, "--data-dir", str(data_dir), str(folder)], catch_exceptions=False
    )
    assert outcome.exit_code == exit_code, outcome.output
    return outcome.output


def keep(store, folder, data):
    file = StoredFile(name=f"uploads/{folder}/000000")
    store.redis.incrby("stored-bytes", 0)
    store.storage.put(file.name, data)
    transact(store, lambda tx: refcounts.hold(tx, [file]))
    return file


def erase(store, file):
    (folder,) = transact(store, lambda tx: refcounts.release(tx, [file]))
    refcounts.tidy(store, folder)


def contents(store):
    return {name: store.storage.get(name) for name, _ in store.storage.every_file()}


def restored(tmp_path, name="restored"):
    run("restore", tmp_path / name, tmp_path / "backup")
    return connected(Settings(data_dir=tmp_path / name))


def all_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_every_type_of_key_comes_back_in_another_server_with_no_program_on_the_path(
    store, tmp_path, monkeypatch
):
    fill = store.redis.pipeline()
    fill.set("text", "Zoë 山田").set(b"bytes\xff", b"\0\xfe").set("link", 1, ex=1000).sadd("set", "a", "b")
    fill.hset("hash", mapping={number: -number for number in range(1200)}).rpush("list", *range(1200))
    fill.zadd("scores", {"a": 1767225600.123456, "b": float("inf"), "c": 0})
    for number in range(1200):
        fill.xadd("audit:north", {"line": number})
    fill.execute()
    keep(store, "a", b"image")
    store.storage.put("uploads/half-written/000000", b"im")

    def read(redis):
        ask = redis.pipeline().get("text").getbit(b"bytes\xff", 8).smembers("set").hgetall("hash")
        ask.lrange("list", 0, -1).zrange("scores", 0, -1, withscores=True).xrange("audit:north")
        return ask.dbsize().execute()

    monkeypatch.setenv("PATH", "")
    run("backup", store.settings.data_dir, tmp_path / "backup")
    with restored(tmp_path) as copy:
        assert read(copy.redis) == read(store.redis)
        assert 900 < copy.redis.ttl("link") <= 1000
        assert contents(copy) == {"uploads/a/000000": b"image"}
    assert not [path for path in (tmp_path / "backup").rglob("*") if path.stat().st_mode & 0o077]


def test_a_backup_under_writes_and_deletions_is_of_one_moment(store, tmp_path):
    accounts, stop, choose = (
        [f"account:{number}" for number in range(3000)],
        threading.Event(),
        random.Random(0),
    )
    store.redis.mset(dict.fromkeys(accounts, 0))
    files = [keep(store, number, b"%d" % number) for number in range(20)]

    def work():
        while not stop.is_set():
            payer, payee = choose.sample(accounts, 2)
            store.redis.pipeline().decr(payer).incr(payee).incr("moves").xadd(
                "moved", {"by": payer}
            ).execute()
            files.append(keep(store, len(files), b"%d" % len(files)))
            erase(store, files[-21])

    with ThreadPoolExecutor() as threads:
        working = threads.submit(work)
        try:
            run("backup", store.settings.data_dir, tmp_path / "backup")
        finally:
            stop.set()
        working.result()
    with restored(tmp_path) as copy:
        assert sum(map(int, copy.redis.mget(accounts))) == 0
        assert copy.redis.xlen("moved") == int(copy.redis.get("moves")) > 0
        held = {name for key in copy.redis.keys("holds:*") for name in copy.redis.hkeys(key)}
        assert contents(copy) == {name: name.split("/")[1].encode() for name in held}
        assert len(held) >= 20


def test_a_second_backup_gains_the_new_loses_the_erased_and_mends_the_damaged(store, tmp_path):
    backup = tmp_path / "backup"
    erased, _ = keep(store, "a", b"erased image"), keep(store, "b", b"kept image")
    store.redis.set("record", "erased name")
    run("backup", store.settings.data_dir, backup)
    next(path for path in backup.glob("objects/*/*/*") if path.read_bytes() == b"kept image").write_bytes(
        b"rot"
    )
    assert "uploads/b/000000" in run("restore", tmp_path / "untouched", backup, 1)
    assert not (tmp_path / "untouched").exists()

    erase(store, erased)
    store.redis.delete("record")
    keep(store, "c", b"newer image")
    run("backup", store.settings.data_dir, backup)
    assert b"erased" not in all_bytes(backup)
    with restored(tmp_path) as copy:
        assert contents(copy) == contents(store)


def test_a_backup_that_is_broken_off_leaves_the_earlier_one(store, tmp_path):
    keep(store, "a", b"first")
    run("backup", store.settings.data_dir, tmp_path / "backup")
    keep(store, "b", b"second")
    store.redis.acl_setuser("default", enabled=True, commands=["-client|pause"])
    assert "Redis:" in run("backup", store.settings.data_dir, tmp_path / "backup", 1)
    with restored(tmp_path) as copy:
        assert list(contents(copy).values()) == [b"first"]


def test_a_file_that_the_service_has_lost_is_named_and_its_earlier_copy_kept(store, tmp_path):
    file = keep(store, "a", b"image")
    run("backup", store.settings.data_dir, tmp_path / "backup")
    store.storage.remove_folder("uploads/a")
    assert file.name in run("backup", store.settings.data_dir, tmp_path / "backup", 1)
    with restored(tmp_path) as copy:
        assert contents(copy) == {file.name: b"image"}


def test_neither_command_writes_over_anything_else(store, tmp_path):
    data, backup = store.settings.data_dir, tmp_path / "backup"
    keep(store, "a", b"image")
    assert "other files" in run("backup", data, tmp_path, 1)
    assert "inside the data folder" in run("backup", data, data / "backup", 1)
    assert "No service" in run("backup", tmp_path / "mistyped", backup, 1)
    assert "no finished backup" in run("restore", tmp_path / "new", backup, 1)
    run("backup", data, backup)
    with BackupFolder(backup).reading():
        assert "Another backup" in run("backup", data, backup, 1)
    assert "needs an empty" in run("restore", data, backup, 1)
    assert "not empty" in run("restore", tmp_path, backup, 1)
    store.redis.flushdb()
    assert "no record of them" in run("backup", data, backup, 1)


def test_a_restore_that_was_broken_off_starts_no_service_and_can_be_repeated(store, tmp_path, monkeypatch):
    keep(store, "a", b"image")
    run("backup", store.settings.data_dir, tmp_path / "backup")
    with monkeypatch.context() as broken:
        broken.setattr(records, "put_back", lambda *_: 1 / 0)
        run("restore", tmp_path / "restored", tmp_path / "backup", 1)
    with connected(Settings(data_dir=tmp_path / "restored")) as half, pytest.raises(RecordsLost):
        check_records(half)
    with restored(tmp_path) as copy:
        check_records(copy)
        assert contents(copy) == contents(store)
