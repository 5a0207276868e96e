"""Split paths that may hold many studies into inputs of one panoramic or one scan each."""

from collections.abc import Sequence
from dataclasses import dataclass
from os.path import commonpath
from pathlib import Path

from mandiscan.reading.files.sources import File, file_at
from mandiscan.schemas.errors import Refusal
from mandiscan.schemas.sources import is_folder, paths_of


@dataclass(frozen=True)
class Input:
    path: Path  # what to call it: the file, or the folder of a scan
    files: tuple[Path, ...]


def separate(paths: Sequence[Path]) -> tuple[list[Input], int]:
    """The inputs, in the order of their first files, and the number of files in folders that are of none.

    A path that yields no study is an input all the same: reading it will say what it lacks.
    """
    if len(paths) == 1 and not is_folder(paths[0]):
        return [Input(paths[0], (paths[0],))], 0
    picked = list(dict.fromkeys(path for path in paths if not is_folder(path)))
    studies = _studies(picked, is_picked=True)
    by_first_file = {files[0]: files for files in studies}
    in_studies = {path for files in studies for path in files}
    inputs, skipped = [], 0
    for path in paths:
        if path in in_studies:
            inputs += [_named(by_first_file[path])] if path in by_first_file else []
            continue
        found = list(paths_of(path)) if is_folder(path) else []
        inside = _studies(found, is_picked=False)
        if not inside:
            inputs.append(Input(path, (path,)))
            continue
        is_one_scan = len(inside) == 1 and len(inside[0]) > 1
        inputs += [Input(path, inside[0])] if is_one_scan else map(_named, inside)
        skipped += len(found) - sum(map(len, inside))
    return inputs, skipped


def _studies(paths: Sequence[Path], is_picked: bool) -> list[tuple[Path, ...]]:
    # Imported here: sending one file should not wait for NumPy to load.
    from mandiscan.reading.studies import entry_of, sort_into_studies

    sorting = sort_into_studies([entry_of(path, _opened(path), is_picked=is_picked) for path in paths])
    return [tuple(paths[index] for index in study) for study in sorting.studies]


def _opened(path: Path) -> File | None:
    try:
        return file_at(path)
    except Refusal:
        return None


def _named(files: tuple[Path, ...]) -> Input:
    is_alike = len({file.is_absolute() for file in files}) == 1
    return Input(Path(commonpath(files)) if len(files) > 1 and is_alike else files[0], files)
