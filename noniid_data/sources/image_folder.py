"""Image files in a subfolder per class, in the order of torchvision's ImageFolder."""

import os
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa

from .columns import IMAGE, files, with_hf_features
from .names import splits_in, without_split
from .options import ReadOptions
from .parts import Part

Levels = tuple[str, ...]  # the folders above an image, from the top down
_KINDS_OF_FILE = ("images", "imgs", "masks", "annotations")


def image_table(paths: Sequence[Any], labels: Any) -> pa.Table:
    """The images, which are not read yet, and their labels if they have any."""
    columns = {"image": files(None, [os.path.abspath(path) for path in paths])}
    if labels is not None:
        columns["label"] = labels
    return with_hf_features(pa.table(columns), {"image": IMAGE})


def folder_parts(root: Path, images: Sequence[str], options: ReadOptions) -> list[Part]:
    """A part for each split and client. `images` are paths relative to `root`."""
    folders = sorted({image.rpartition("/")[0] for image in images})
    splits, levels = split_levels(root, folders, has_classes=options.task != "unlabelled")
    if options.task == "unlabelled":
        class_level, client_level = None, 0
    else:
        for folder, names in levels.items():
            if not names:
                example = next(image for image in images if image.rpartition("/")[0] == folder)
                raise ValueError(f"{root / example} has no label: put it in its class's subfolder")
        class_level = _class_level(
            root, [v for k, v in levels.items() if splits[k] == "train"], options
        )
        client_level = 1 if class_level == 0 else 0

    def name_at(folder: str, level: int) -> str | None:
        return (
            levels[folder][level] if -len(levels[folder]) <= level < len(levels[folder]) else None
        )

    def order(image: str) -> tuple[Any, ...]:
        folder, _, name = image.rpartition("/")
        return splits[folder], levels[folder][:1], folder, name

    def owner(image: str) -> tuple[str, str | None]:
        folder = image.rpartition("/")[0]
        is_apart = class_level is None or len(levels[folder]) > 1
        return splits[folder], name_at(folder, client_level) if is_apart else None

    parts = []
    for (split, client), members in groupby(sorted(images, key=order), owner):
        paths, labels = list(members), None
        if class_level is not None:
            labels = [name_at(path.rpartition("/")[0], class_level) for path in paths]
        table = image_table([os.path.join(root, path) for path in paths], labels)
        label = None if labels is None else "label"
        parts.append(Part(f"the {split} images", table, split=split, client=client, label=label))
    if class_level:
        parts[0].notes.append("the classes are the inner folders; label=0 takes the outer ones")
    elif class_level == 0 and options.label is None and len({part.client for part in parts}) > 1:
        parts[0].notes.append("the classes are the outer folders; label=-1 takes the inner ones")
    return parts


def split_levels(
    root: Path, folders: Sequence[str], has_classes: bool
) -> tuple[dict[str, str], dict[str, Levels]]:
    """Each folder's split, and its levels without those that only name a split or wrap it all."""
    levels = {folder: tuple(filter(None, folder.split("/"))) for folder in folders}
    splits: dict[str, str] = {}
    depth = 0
    while depth < max(map(len, levels.values())):
        named = {k: splits_in(v[depth]) if depth < len(v) else set() for k, v in levels.items()}
        training = [folder for folder in folders if named[folder] == {"train"}]
        # A class may be called "train", but then its neighbours are not all splits.
        are_all_splits = all(len(found) == 1 for found in named.values())
        has_inner = any(len(levels[folder]) > depth + 1 for folder in training)
        if training and not are_all_splits and (has_inner or not has_classes) and not splits:
            odd = next(folder for folder in folders if len(named[folder]) != 1)
            raise ValueError(
                f"cannot tell whether the images in {root / odd} are train, test or validation"
            )
        agrees = all(named[folder] == {split} for folder, split in splits.items())
        if training and are_all_splits and agrees:
            splits = splits or {folder: found.pop() for folder, found in named.items()}
            levels = {
                k: (*v[:depth], without_split(v[depth]), *v[depth + 1 :]) for k, v in levels.items()
            }
        names = {v[depth : depth + 1] for v in levels.values()}
        is_wrapper = len(names) == 1 and all(len(v) > depth + 1 for v in levels.values())
        if names == {("",)} or (is_wrapper and depth == 0):
            levels = {k: v[:depth] + v[depth + 1 :] for k, v in levels.items()}
        else:
            depth += 1
    return splits or dict.fromkeys(folders, "train"), {
        k: tuple(filter(None, v)) for k, v in levels.items()
    }


def _class_level(root: Path, training: Sequence[Levels], options: ReadOptions) -> int:
    """The outer folders, unless the inner ones recur in them: then the outer ones are sites."""
    if isinstance(options.label, int):
        return options.label
    depth = min(map(len, training))
    if depth < 2:
        return 0
    for level in (-1, *range(1, depth - 1)):  # below the classes there may be patients
        homes = Counter(inner for _, inner in {(names[0], names[level]) for names in training})
        recurring = sum(count > 1 for count in homes.values())
        if len(homes) == 1 or not recurring:
            continue
        if 2 * recurring < len(homes) or any(name.lower() in _KINDS_OF_FILE for name in homes):
            raise ValueError(
                f"cannot tell which folders in {root} are the classes: say label=0 for the outer "
                f"ones, or label={level} for those such as {min(homes)}"
            )
        return level
    return 0
