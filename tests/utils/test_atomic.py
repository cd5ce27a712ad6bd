import errno
import os

import pytest

from augfit.utils.atomic import write_atomically


def test_a_failed_write_leaves_the_old_file_and_names_it(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("old")
    with pytest.raises(OSError, match=r"No space.*table\.csv"), write_atomically(path) as temporary_path:
        temporary_path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"table.csv": "old"}


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_replaced_file_keeps_its_permissions(tmp_path):
    path = tmp_path / "private.json"
    path.touch(0o600)
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
