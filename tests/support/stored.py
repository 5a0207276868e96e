"""A data folder that the first release wrote. tests/service/stored_sample.py makes it."""

import json
import tarfile
import zlib
from contextlib import contextmanager
from pathlib import Path

from mandiscan.backend import keyspace
from mandiscan.cases import records
from mandiscan.runtime.settings import Settings
from mandiscan_cli.private_redis import connected

SAMPLE = Path(__file__).parents[1] / "service" / "stored" / "0.1.0.tar.xz"


@contextmanager
def unpacked_sample(folder):
    """Yields its store, not yet upgraded, and what that release answered."""
    with tarfile.open(SAMPLE) as archive:
        archive.extractall(folder, filter="data")
    with connected(Settings(data_dir=folder / "data", redis_url=None, storage_url=None)) as store:
        yield store, json.loads((folder / "expected.json").read_text())


def stored_fields(store, id):
    (stored,) = records.read_stored(store, [keyspace.analysis(id)])
    return json.loads(zlib.decompress(stored))


def store_fields(redis, fields):
    redis.set(keyspace.analysis(fields["id"]), records.encode(json.dumps(fields, separators=(",", ":"))))
