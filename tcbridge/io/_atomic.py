"""Output that appears whole or not at all."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ..errors import InputError


@contextmanager
def staged_directory(out: str | os.PathLike[str]) -> Iterator[Path]:
    """Collect files in a temporary folder, and move them to `out` only if the block succeeds.

    An error or Ctrl-C leaves `out` as it was. Files in `out` that the block does not write are kept.

    Parameters
    ----------
    out
        The output folder. It is created if need be.

    Yields
    ------
    pathlib.Path
        The empty folder to write into.

    Raises
    ------
    InputError
        On entry, if `out` cannot be written to. On exit, if a file in it cannot be replaced.
    """
    out = Path(out).expanduser()
    with ExitStack() as cleanup:
        try:
            _make_folder(out, cleanup)
            # Inside `out`, so that the final moves are renames within one file system.
            work = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix=".tcbridge-", dir=out)))
        except OSError as error:
            cause = "it is a file" if os.path.isfile(out) else error.strerror  # noqa: PTH113 (never raises)
            raise InputError(
                f"Cannot write into {out}: {cause}. Name a folder that you can write to."
            ) from error
        staged = work / "new"
        staged.mkdir()
        yield staged
        _publish(staged, out, backups=work)


@contextmanager
def staged_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a temporary path whose file replaces `path` only if the block succeeds."""
    path = Path(path)
    with staged_directory(path.parent) as folder:
        yield folder / path.name


def _make_folder(folder: Path, undo: ExitStack) -> None:
    """Create a folder and its parents, and have `undo` remove those that stay empty."""
    for missing in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
        missing.mkdir(exist_ok=True)
        undo.callback(_remove_if_empty, missing)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _publish(staged: Path, out: Path, backups: Path) -> None:
    """Move every staged file into `out`, or none of them."""
    with ExitStack() as undo:
        for number, source in enumerate(sorted(path for path in staged.rglob("*") if path.is_file())):
            target, backup = out / source.relative_to(staged), backups / str(number)
            if target.is_dir():
                raise InputError(
                    f"Cannot write {target}: a folder has that name. Move it, or write elsewhere."
                )
            try:
                _make_folder(target.parent, undo)
                # Registered before the moves, so that no instant is left uncovered.
                undo.callback(_restore, source, target, backup)
                if target.exists():
                    _keep(target, backup)
                source.replace(target)
            except OSError as error:
                raise InputError(
                    f"Cannot write {target}: {error.strerror}. Close any program that has it open, "
                    "or write elsewhere."
                ) from error
        undo.pop_all()


def _keep(target: Path, backup: Path) -> None:
    try:
        backup.hardlink_to(target)  # the old file keeps its name until the new one takes it
    except OSError:  # FAT and some network drives have no hard links
        target.replace(backup)


def _restore(source: Path, target: Path, backup: Path) -> None:
    if backup.exists() and not (source.exists() and target.exists()):
        backup.replace(target)
    elif not source.exists():
        target.unlink()
