"""A real file system that fills up. Mounting one needs the namespaces of `tools/two-hosts`."""

import os
import subprocess

import pandas as pd
import pytest

import raytai
from raytai.ranking import profiling

pytestmark = pytest.mark.cluster


@pytest.fixture
def disk(tmp_path):
    """A folder with room for a few files, and a function that makes it larger."""
    if "HOSTS_KEY" not in os.environ:
        pytest.fail("run these tests with `make test-cluster`")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=100k", "none", tmp_path], check=True)
    yield tmp_path, lambda: subprocess.run(["mount", "-o", "remount,size=9m", tmp_path], check=True)
    subprocess.run(["umount", tmp_path], check=True)


def test_a_full_disk_is_an_error_and_the_profile_resumes_once_there_is_room(
    disk, make_panel, monkeypatch
):
    folder, enlarge = disk
    monkeypatch.setattr(profiling, "SAVE_EVERY", 0)
    task = raytai.Task(make_panel(3000), 12)
    whole = raytai.profile(task, "seasonal-naive")

    with pytest.raises(raytai.StorageError, match=r"No space left on device.*free space"):
        raytai.profile(task, "seasonal-naive", folder=folder)
    assert not list(folder.glob(".*")), "a half-written file was left"
    stored = sum(len(pd.read_parquet(part)) for part in folder.glob("*.parquet"))
    assert 0 < stored < whole.model_runs

    enlarge()
    resumed = raytai.profile(task, "seasonal-naive", folder=folder)
    assert resumed.model_runs == whole.model_runs - stored
    pd.testing.assert_frame_equal(resumed.table, whole.table)
    assert sum(len(pd.read_parquet(part)) for part in folder.glob("*.parquet")) == whole.model_runs
