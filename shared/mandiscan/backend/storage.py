"""Files, in a folder or an S3 bucket. A name is `area/folder/file` and never holds a user's text."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from mandiscan.backend.scratch import scratch_folder
from mandiscan.runtime.settings import MB
from mandiscan.schemas.codes import ErrorCode

LAYOUT = "v1"
S3_BLOCK_BYTES = 8 * MB
S3_DELETES_AT_ONCE = 1000  # the most that DeleteObjects takes


class Unavailable(Exception):
    """The service cannot do this now, through no fault of the request. The caller should try again."""

    def __init__(self, code: ErrorCode, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail


def storage_full() -> Unavailable:
    return Unavailable(ErrorCode.STORAGE_FULL, "The server's storage is full. Tell its administrator.")


@contextmanager
def storage_faults() -> Iterator[None]:
    """Turn whatever the disk or the S3 client raises into `Unavailable`."""
    try:
        yield
    except (Unavailable, MemoryError):
        raise
    except Exception as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise storage_full() from error
        raise Unavailable(ErrorCode.STORAGE_UNAVAILABLE, "The server cannot reach its storage.") from error


class Folder:
    """Storage on a disk. fsspec's local back end never calls fsync, so this one is plain `os`."""

    def __init__(self, root: Path) -> None:
        self.root = root / LAYOUT

    def check(self) -> None:
        self.make_folder("")
        if not os.access(self.root, os.W_OK):
            raise PermissionError

    def free_bytes(self) -> int | None:
        self.make_folder("")
        return shutil.disk_usage(self.root).free

    def make_folder(self, folder: str) -> None:
        path = self.root / folder
        for missing in reversed([part for part in (path, *path.parents) if not part.exists()]):
            missing.mkdir(mode=0o700, exist_ok=True)
            if missing != path or missing == self.root:  # else it is committed with its files
                sync_folder(missing.parent)

    def create(self, name: str) -> BinaryIO:
        return open(self.root / name, "xb", opener=lambda path, flags: os.open(path, flags, 0o600))

    def commit(self, file: BinaryIO) -> None:
        with file:
            file.flush()
            os.fsync(file.fileno())

    def abandon(self, file: BinaryIO) -> None:
        file.close()

    def commit_folder(self, folder: str) -> None:
        sync_folder(self.root / folder)
        sync_folder((self.root / folder).parent)

    def put(self, name: str, data: bytes) -> None:
        """Write a whole file, so that a reader finds all of it or none."""
        folder = name.rpartition("/")[0]
        draft = f"{folder}/draft-{uuid.uuid4().hex}"
        self.make_folder(folder)
        try:
            with self.create(draft) as file:
                file.write(data)
                self.commit(file)
            (self.root / draft).replace(self.root / name)
        finally:
            (self.root / draft).unlink(missing_ok=True)
        self.commit_folder(folder)

    def get(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return (self.root / name).read_bytes()
        return None

    def open(self, name: str) -> BinaryIO:
        return (self.root / name).open("rb")

    def every_file(self, area: str = "") -> Iterator[tuple[str, str]]:
        """Each file's name, and a stamp that changes when it does."""

        def fail(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError):
                raise error

        for folder, _, names in os.walk(self.root / area, onerror=fail):
            for path in (Path(folder, name) for name in names):
                with suppress(FileNotFoundError):
                    about = path.stat()
                    yield str(path.relative_to(self.root)), f"{about.st_size} {about.st_mtime_ns}"

    def sizes(self, folder: str) -> dict[str, int]:
        found = {}
        with suppress(FileNotFoundError), os.scandir(self.root / folder) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    found[f"{folder}/{entry.name}"] = entry.stat().st_size
        return found

    def remove(self, folder: str, names: Sequence[str]) -> None:
        for name in names:
            (self.root / name).unlink(missing_ok=True)

    def remove_folder(self, folder: str) -> None:
        # Not rmtree: the API and the sweeper may both be here, and it stops at a file that is already gone.
        self.remove(folder, list(self.sizes(folder)))
        with suppress(FileNotFoundError):
            (self.root / folder).rmdir()
            sync_folder((self.root / folder).parent)

    @contextmanager
    def local_paths(self, names: Sequence[str]) -> Iterator[list[Path]]:
        paths = [self.root / name for name in names]
        for path in paths:
            path.stat()  # a lost file is our fault, and must not be reported as a bad upload
        yield paths


class Bucket:
    """Storage in S3. Credentials, region and endpoint come from the usual AWS_* variables."""

    def __init__(self, url: str, proxy_url: str | None) -> None:
        from s3fs import S3FileSystem

        self.root = f"{url.removeprefix('s3://').rstrip('/')}/{LAYOUT}"
        self.bucket = self.root.partition("/")[0]
        # With the default retries, an upload would wait a minute to hear that the store is down.
        limits = {"connect_timeout": 2, "read_timeout": 10, "retries": {"total_max_attempts": 1}}
        # Docker sets HTTP_PROXY in every container by itself. Images go only where the operator has said.
        proxies = dict.fromkeys(("http", "https"), proxy_url) if proxy_url else {}
        self.s3: Any = S3FileSystem(
            use_listings_cache=False,
            skip_instance_cache=True,
            config_kwargs={**limits, "max_pool_connections": 32, "proxies": proxies},
        )
        self.s3.retries = 2

    def check(self) -> None:
        self.s3.call_s3("head_bucket", Bucket=self.bucket)

    def free_bytes(self) -> int | None:
        return None

    def make_folder(self, folder: str) -> None:
        """S3 has no folders."""

    def create(self, name: str) -> BinaryIO:
        file: BinaryIO = self.s3.open(f"{self.root}/{name}", "wb", block_size=S3_BLOCK_BYTES)
        return file

    def commit(self, file: BinaryIO) -> None:
        file.close()

    def abandon(self, file: Any) -> None:
        file.closed = True  # or its finaliser would store what has arrived; `remove` drops the blocks

    def commit_folder(self, folder: str) -> None:
        """An object is durable once its PUT has returned."""

    def put(self, name: str, data: bytes) -> None:
        self.s3.pipe_file(f"{self.root}/{name}", data)

    def get(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return bytes(self.s3.cat_file(f"{self.root}/{name}"))
        return None

    def open(self, name: str) -> BinaryIO:
        file: BinaryIO = self.s3.open(f"{self.root}/{name}", "rb", block_size=S3_BLOCK_BYTES)
        return file

    def every_file(self, area: str = "") -> Iterator[tuple[str, str]]:
        start = self._key(f"{area}/" if area else "")
        further: dict[str, str] = {}
        while True:
            page = self.s3.call_s3("list_objects_v2", Bucket=self.bucket, Prefix=start, **further)
            for found in page.get("Contents", []):
                if not found["Key"].endswith("/"):  # as some servers list a folder
                    yield found["Key"].removeprefix(self._key("")), f"{found['Size']} {found['ETag']}"
            if not page["IsTruncated"]:
                return
            further = {"ContinuationToken": page["NextContinuationToken"]}

    def sizes(self, folder: str) -> dict[str, int]:
        found = self.s3.find(f"{self.root}/{folder}/", detail=True)
        return {path.removeprefix(f"{self.root}/"): about["size"] for path, about in found.items()}

    def remove(self, folder: str, names: Sequence[str]) -> None:
        """Remove these files of a folder that nobody is writing to, and any that were never finished."""
        # Not s3fs's `rm`: S3 answers 200 and lists the keys that it did not delete, and `rm` drops that list.
        for start in range(0, len(names), S3_DELETES_AT_ONCE):
            keys = [{"Key": self._key(name)} for name in names[start : start + S3_DELETES_AT_ONCE]]
            answer = self.s3.call_s3(
                "delete_objects", Bucket=self.bucket, Delete={"Objects": keys, "Quiet": True}
            )
            if refusals := {error.get("Code") for error in answer.get("Errors", [])} - {"NoSuchKey"}:
                raise OSError(f"S3 did not delete every file: {refusals}")
        # The blocks of an unfinished file are kept, unlisted, until they are aborted.
        found = self.s3.call_s3("list_multipart_uploads", Bucket=self.bucket, Prefix=self._key(f"{folder}/"))
        for part in found.get("Uploads", []):
            self.s3.call_s3(
                "abort_multipart_upload", Bucket=self.bucket, Key=part["Key"], UploadId=part["UploadId"]
            )

    def remove_folder(self, folder: str) -> None:
        self.remove(folder, list(self.sizes(folder)))

    @contextmanager
    def local_paths(self, names: Sequence[str]) -> Iterator[list[Path]]:
        with scratch_folder() as folder:
            paths = [folder / name for name in names]
            if names:
                self.s3.get([f"{self.root}/{name}" for name in names], [str(path) for path in paths])
            yield paths

    def _key(self, name: str) -> str:
        return f"{self.root}/{name}".partition("/")[2]


def open_storage(url: str, proxy_url: str | None = None) -> Folder | Bucket:
    return Bucket(url, proxy_url) if url.startswith("s3://") else Folder(Path(url.removeprefix("file://")))


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
