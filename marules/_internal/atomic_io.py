"""Atomic replacement of files and directories: a reader sees the old content or the new, never a part."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from glob import escape
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

lazy from filelock import BaseFileLock, FileLock

STAGING_PREFIX = ".marules-partial"

_LOCK_SUFFIX = ".lock"
_MAX_RENAME_ATTEMPTS = 20


@contextmanager
def open_atomic(path: Path) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path`, keeping its permissions, when the block exits without an error."""
    with claim_scratch_directory(path.parent, STAGING_PREFIX) as scratch_directory:
        temporary_path = scratch_directory / uuid4().hex
        with temporary_path.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _copy_permissions(path, temporary_path)
        temporary_path.replace(path)


@contextmanager
def stage_directory(target: Path) -> Iterator[Path]:
    """Yield an empty directory that replaces `target`, keeping its permissions, if the block raises no error."""
    with claim_scratch_directory(target.parent, STAGING_PREFIX) as scratch_directory:
        staging_directory = scratch_directory / uuid4().hex
        staging_directory.mkdir()
        _copy_permissions(target, staging_directory)
        yield staging_directory
        for path in staging_directory.iterdir():
            _copy_permissions(target / path.name, path)
        _replace_directory(staging_directory, target, scratch_directory)


@contextmanager
def claim_scratch_directory(parent: Path, prefix: str, keep_on_error: bool = False) -> Iterator[Path]:
    """Yield a directory in `parent`, named after `prefix`, that only the caller uses; delete it on exit.

    A directory that a terminated process left behind is reused, with its content. With `keep_on_error`, a non-empty
    directory survives an exception, so that the next caller can resume from it. Ownership is an operating-system
    lock, because process ids are not unique across containers that share a volume.
    """
    parent.mkdir(parents=True, exist_ok=True)
    directory, lock = _lock_abandoned_directory(parent, prefix) or _lock_new_directory(parent, prefix)
    keep = False
    try:
        directory.mkdir(exist_ok=True)
        yield directory
    except BaseException:
        keep = keep_on_error and directory.is_dir() and any(directory.iterdir())
        raise
    finally:
        if not keep:
            shutil.rmtree(directory, ignore_errors=True)
        _release_lock(lock, directory)


def _lock_abandoned_directory(parent: Path, prefix: str) -> tuple[Path, BaseFileLock] | None:
    """Lock and return a scratch directory in `parent` that no live process owns, or return None."""
    for lock_path in parent.glob(f"{escape(prefix)}.*{_LOCK_SUFFIX}"):
        directory = lock_path.with_suffix("")
        if not directory.is_dir():  # its owner creates it after acquiring the lock
            continue
        lock = FileLock(lock_path, blocking=False, thread_local=False)
        with suppress(OSError):  # filelock.Timeout, if the owner is alive
            lock.acquire()
            if directory.is_dir():
                return directory, lock
            _release_lock(lock, directory)
    return None


def _lock_new_directory(parent: Path, prefix: str) -> tuple[Path, BaseFileLock]:
    """Lock and return a unique path in `parent` that begins with `prefix`."""
    directory = parent / f"{prefix}.{uuid4().hex[:16]}"
    lock = FileLock(f"{directory}{_LOCK_SUFFIX}", blocking=False, thread_local=False)
    lock.acquire()
    return directory, lock


def _release_lock(lock: BaseFileLock, directory: Path) -> None:
    """Release `lock`. Its file remains exactly as long as `directory` does, and marks that as reusable."""
    lock.release()
    with suppress(OSError):
        if directory.is_dir():
            Path(lock.lock_file).touch()
        else:
            Path(lock.lock_file).unlink()


def _copy_permissions(source: Path, destination: Path) -> None:
    """Give `destination` the permission bits of `source`, if that exists."""
    with suppress(FileNotFoundError):
        shutil.copymode(source, destination)


def _replace_directory(source: Path, target: Path, scratch_directory: Path) -> None:
    """Rename `source` to `target`, moving an existing `target` into `scratch_directory`.

    Another process may create `target` between the two renames, so they are retried; the last writer wins.
    """
    for remaining_attempts in reversed(range(_MAX_RENAME_ATTEMPTS)):
        backup = scratch_directory / uuid4().hex
        try:
            with suppress(FileNotFoundError):
                target.rename(backup)
            source.rename(target)
            return
        except BaseException as error:
            if backup.exists() and not target.exists():
                backup.rename(target)
            if not (remaining_attempts and isinstance(error, OSError)):
                raise
