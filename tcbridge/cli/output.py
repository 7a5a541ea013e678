"""A command's output folder."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import tcbridge as tc

from ..errors import InputError, listing, warn


@contextmanager
def output_folder(out: Path, owned: Iterable[str], inputs: Iterable[str | None] = ()) -> Iterator[Path]:
    """Give an empty folder whose files replace those of an earlier run in `out`, all or none.

    `owned` has the glob patterns of all that the command may write. Files that match and are not written
    again are set aside. Other files are never touched, and an input that would be replaced is refused.
    """
    out = out.expanduser()
    with tc.io.staged_directory(out) as staged:
        earlier = [path for pattern in owned for path in out.glob(pattern) if path.is_file()]
        for source in (Path(name).expanduser() for name in inputs if name is not None):
            if os.access(source, os.F_OK) and any(source.samefile(path) for path in earlier):
                raise InputError(
                    f"The output would replace the input {str(source)!r}. Give --out another folder."
                )
        yield staged
        stale = [path for path in earlier if not (staged / path.relative_to(out)).exists()]
    if stale:
        _set_aside(stale, out)


def _set_aside(files: list[Path], out: Path) -> None:
    """Move files out of the way. Deleting could lose a user's own file that has one of our names."""
    aside = next(path for number in count(1) if not (path := out / f"superseded_{number}").exists())
    names = [path.relative_to(out) for path in files]
    for name in names:
        os.renames(out / name, aside / name)
    warn(f"This run does not replace {listing(names, 3)}. They were moved to {str(aside)!r}.")
