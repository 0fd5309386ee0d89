import os
import stat
import subprocess
import sys

import pytest

from marules._internal.atomic_io import claim_scratch_directory, open_atomic, stage_directory

# Claims a scratch directory, writes a file in it, and terminates without cleanup once standard input closes.
OWNER_SCRIPT = """
import os, pathlib, sys
from marules._internal.atomic_io import claim_scratch_directory
os.getpid = lambda: 2**22 + 1  # a process id that does not exist here, as in another container
with claim_scratch_directory(pathlib.Path(sys.argv[1]), ".scratch") as directory:
    (directory / "work").write_text("partial")
    print(directory, flush=True)
    sys.stdin.read()
    os._exit(9)
"""


def test_a_scratch_directory_is_reclaimed_only_after_its_owner_has_terminated(tmp_path):
    command = [sys.executable, "-c", OWNER_SCRIPT, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as owner:
        owned_directory = tmp_path / owner.stdout.readline().strip()
        with claim_scratch_directory(tmp_path, ".scratch") as directory:
            assert directory != owned_directory
        assert (owned_directory / "work").read_text() == "partial"
    with claim_scratch_directory(tmp_path, ".scratch") as directory:
        assert (directory / "work").read_text() == "partial"
    assert list(tmp_path.iterdir()) == []


def test_two_claims_with_equal_process_ids_are_independent(tmp_path):
    with claim_scratch_directory(tmp_path, ".scratch") as first_directory:
        with claim_scratch_directory(tmp_path, ".scratch") as second_directory:
            assert first_directory != second_directory
        assert first_directory.is_dir()


def test_keep_on_error_lets_the_next_claim_resume(tmp_path):
    with pytest.raises(KeyboardInterrupt), claim_scratch_directory(tmp_path, ".a[b]", keep_on_error=True) as directory:
        (directory / "work").write_text("partial")
        raise KeyboardInterrupt
    with claim_scratch_directory(tmp_path, ".a[b]", keep_on_error=True) as directory:
        assert (directory / "work").read_text() == "partial"
    assert list(tmp_path.iterdir()) == []


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"old")
    with pytest.raises(ZeroDivisionError), open_atomic(path) as file:
        file.write(b"new")
        raise ZeroDivisionError
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (b"old", [path])


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits")
def test_replacement_keeps_the_permissions(tmp_path):
    (tmp_path / "directory").mkdir(mode=0o700)
    (tmp_path / "directory/file").touch(mode=0o600)
    (tmp_path / "file").touch(mode=0o600)
    with stage_directory(tmp_path / "directory") as staging_directory:
        (staging_directory / "file").write_bytes(b"new")
    with open_atomic(tmp_path / "file") as file:
        file.write(b"new")
    modes = [stat.S_IMODE((tmp_path / name).stat().st_mode) for name in ("directory", "directory/file", "file")]
    assert modes == [0o700, 0o600, 0o600]
    assert (tmp_path / "directory/file").read_bytes() == (tmp_path / "file").read_bytes() == b"new"
