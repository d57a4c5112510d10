import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from evaluation.forecasters import Repeat

import raytai
from raytai import Space, StorageError, Task
from raytai.data.metrics import score_windows

ROOT = Path(__file__).parents[2]
KILLED = """
import os, signal, sys
import raytai
from evaluation.forecasters import Repeat

class Dies(Repeat):
    def predict(self, histories, horizon, config):
        if self.runs > 150:
            os.kill(os.getpid(), signal.SIGKILL)
        return super().predict(histories, horizon, config)

raytai.profile(raytai.Task(sys.argv[1], 12, windows=2), Dies(), folder=sys.argv[2])
"""


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_losses_are_each_configs_error_and_equal_configs_share_a_run(make_panel):
    panel, model = make_panel(2, [60, 200]), Repeat()
    profiled = raytai.profile(Task(panel, 12, windows=2), model)
    assert profiled.model_runs == model.runs == 2 * (3 + 6)  # Both contexts cover the short one.
    for window, back in enumerate([24, 12]):
        for index, config in enumerate(profiled.space):
            forecasts = model.predict(panel.take(back=back), 12, config)
            expected = score_windows(panel, np.arange(2), back, forecasts)["mase"]
            np.testing.assert_allclose(profiled.losses()[:, window, index], expected)
    frame = profiled.to_frame()
    assert frame.groupby("bias")["mase"].mean().idxmin() == 0
    assert frame["unique_id"].value_counts().to_dict() == {"s0": 6, "s1": 12}


def test_a_killed_profile_resumes_to_the_same_table(make_panel, tmp_path):
    data, folder = tmp_path / "data.parquet", tmp_path / "profile"
    make_panel(30, 3000).to_frame().to_parquet(data)
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "tests")])}
    job = subprocess.run([sys.executable, "-c", KILLED, data, folder], env=env)
    assert job.returncode == -signal.SIGKILL
    (folder / ".half-written.tmp").write_bytes(b"PAR1")

    task, model = Task(data, 12, windows=2), Repeat()
    whole, resumed = raytai.profile(task, Repeat()), raytai.profile(task, model, folder=folder)
    assert 0 < resumed.model_runs == model.runs < whole.model_runs
    pd.testing.assert_frame_equal(resumed.table, whole.table)
    assert raytai.profile(task, model, folder=folder).model_runs == 0


@pytest.mark.parametrize(
    "changed", ["data", "dates", "description", "horizon", "windows", "model", "configs"]
)
def test_a_changed_profile_is_refused_and_nothing_is_lost(make_panel, tmp_path, changed):
    panel, model = make_panel(), Repeat()
    raytai.profile(Task(panel, 12), Repeat(), folder=tmp_path)
    before = contents(tmp_path)
    other = {
        "data": make_panel(seed=1),
        "dates": replace(panel, origins=panel.origins + pd.Timedelta(days=1)),
        "description": replace(panel, description="Sales"),
    }.get(changed, panel)
    task = Task(other, 6 if changed == "horizon" else 12, windows=1 + (changed == "windows"))
    model.name = "other" if changed == "model" else model.name
    space = Space.grid(bias=[0.0, 5.0]) if changed == "configs" else None
    with pytest.raises(StorageError, match=f"other {changed};"):
        raytai.profile(task, model, space=space, folder=tmp_path)
    assert contents(tmp_path) == before and model.runs == 0


def test_a_model_that_was_trained_again_does_not_reuse_its_profile(make_panel, tmp_path):
    task, model = Task(make_panel(), 12), Repeat()
    model.source = str(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"old")
    raytai.profile(task, model, folder=tmp_path / "profile")
    (tmp_path / "model.safetensors").write_bytes(b"new")
    with pytest.raises(StorageError, match="other weights"):
        raytai.profile(task, model, folder=tmp_path / "profile")


def test_a_folder_of_someone_elses_parts_is_refused(make_panel, tmp_path):
    make_panel().to_frame().to_parquet(tmp_path / "part-0.parquet")
    with pytest.raises(StorageError, match="another folder"):
        raytai.profile(Task(make_panel(), 12), Repeat(), folder=tmp_path)
    assert list(contents(tmp_path)) == ["part-0.parquet"]


def test_runs_that_failed_are_tried_again_in_a_moved_folder(make_panel, tmp_path):
    class Fails(Repeat):
        def predict(self, histories, horizon, config):
            if "s0" in histories.ids:
                raise OSError("for now")
            return super().predict(histories, horizon, config)

    task = Task(make_panel(), 12)
    assert np.isnan(raytai.profile(task, Fails(), folder=tmp_path / "a").losses()[0]).all()
    shutil.move(tmp_path / "a", tmp_path / "b")
    again = raytai.profile(task, Repeat(), folder=(tmp_path / "b").as_uri())
    assert again.model_runs == 6 and np.isfinite(again.losses()).all()
