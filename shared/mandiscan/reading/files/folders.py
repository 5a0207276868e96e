"""Split paths that may hold many studies into inputs of one panoramic or one scan each."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from os.path import commonpath
from pathlib import Path
from typing import TYPE_CHECKING

from mandiscan.reading.files.sources import File, file_at, is_folder, paths_of
from mandiscan.schemas.errors import Refusal

if TYPE_CHECKING:
    from mandiscan.reading.dicom.roles import Role

OVERLAY_SUFFIX = ".overlay.png"  # our own output, which a second run must not take for a radiograph
# A file with such a name and other content is a broken image, and should be reported.
_IMAGE_SUFFIXES = {
    ".dcm",
    ".dicom",
    ".png",
    ".jpg",
    ".jpeg",
    ".tif",
    ".tiff",
    ".bmp",
    ".webp",
    ".zip",
    ".nii",
    ".nrrd",
}


@dataclass(frozen=True)
class Input:
    path: Path  # what to call it: the file, or the folder of a scan
    files: tuple[Path, ...]


def separate(paths: Sequence[Path]) -> tuple[list[Input], int]:
    """The inputs, in the order of their first files, and the number of files in folders that are of none.

    A scan is its slices and the rest of its study. Any other image or ZIP is an input by itself.
    """
    if len(paths) == 1 and not is_folder(paths[0]):
        return [Input(paths[0], (paths[0],))], 0
    loose = [path for path in paths if not is_folder(path)]
    groups = {files[0]: files for files in _grouped(loose, in_folder=False)}
    inputs, skipped = [], 0
    for path in paths:
        if not is_folder(path):
            inputs += [_named(groups[path])] if path in groups else []
            continue
        found = [file for file in paths_of(path) if not file.name.endswith(OVERLAY_SUFFIX)]
        inside = _grouped(found, in_folder=True)
        if not inside:
            inputs.append(Input(path, (path,)))  # reading it will say what it lacks
            continue
        is_one_scan = len(inside) == 1 and len(inside[0]) > 1
        inputs += [Input(path, inside[0])] if is_one_scan else map(_named, inside)
        skipped += len(found) - sum(map(len, inside))
    return inputs, skipped


def _named(files: tuple[Path, ...]) -> Input:
    is_alike = len({file.is_absolute() for file in files}) == 1
    return Input(Path(commonpath(files)) if len(files) > 1 and is_alike else files[0], files)


def _grouped(paths: Sequence[Path], in_folder: bool) -> list[tuple[Path, ...]]:
    files: dict[Path, File] = {}
    by_folder: dict[Path, dict[Path, File]] = defaultdict(dict)
    for path in paths:
        with suppress(Refusal):
            files[path] = file_at(path)
            if files[path].is_dicom:
                by_folder[path.parent][path] = files[path]
    roles: dict[Path, Role] = {}
    for dicom_files in by_folder.values():
        from mandiscan.reading.dicom.roles import roles_of

        found = zip(dicom_files, roles_of(list(dicom_files.values())), strict=True)
        roles.update((path, role) for path, role in found if role)

    scans = _scans(roles, in_folder)
    discs = {path.parent for path in roles if path.name.upper() == "DICOMDIR"}
    groups: dict[object, list[Path]] = defaultdict(list)
    for path in dict.fromkeys(paths):
        role = roles.get(path)
        if role and role.name in ("slice", "volume", "other_image") and role.study in scans:
            groups["scan", scans[role.study]].append(path)
        elif role and role.name == "damaged" and path.parent in scans:
            groups["scan", scans[path.parent]].append(path)
        elif not in_folder or _is_input(path, files.get(path), role, discs, bool(scans)):
            groups[path].append(path)
    return [tuple(group) for group in groups.values()]


def _scans(roles: dict[Path, "Role"], in_folder: bool) -> dict[object, object]:
    """For each study and folder that has slices, a key that is the same for all that belong together.

    Slices that share a folder stay together even if their studies differ, so that a mix-up is refused.
    """
    keys: dict[object, object] = {}
    links = (
        (role.study, path.parent if in_folder and role.name == "slice" else role.study)
        for path, role in roles.items()
        if role.name in ("slice", "volume")
    )
    for study, folder in dict.fromkeys(links):
        old, new = keys.setdefault(folder, folder), keys.setdefault(study, study)
        keys.update({member: new for member, key in keys.items() if key == old})
    return keys


def _is_input(
    path: Path, file: File | None, role: "Role | None", discs: Iterable[Path], has_scans: bool
) -> bool:
    if role:
        return role.name != "no_image"
    if any(path.is_relative_to(disc) for disc in discs):
        return False  # a CD's viewer and previews
    if file is None:
        return True  # it cannot be opened, which reading it will say
    if file.format == "picture" and has_scans:
        from mandiscan.reading.files.pictures import is_panoramic_sized

        return is_panoramic_sized(file)
    return file.format in ("picture", "zip", "nifti", "nrrd") or path.suffix.lower() in _IMAGE_SUFFIXES
