import json
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from raytai.errors import StorageError
from raytai.search import memory
from raytai.search.memory import Memory, with_constants


def opened(location, metric="mae", mode="min", knobs=("x",)):
    return Memory(location, metric, mode, knobs)


def record(store, search, trial, loss=1.0):
    names = {"search": str(search), "trial": str(trial), "series": "s"}
    store.record(**names, features=[0.0], constants="{}", values="{}", loss=loss)


def test_jobs_that_write_and_pack_at_once_lose_and_double_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "PACK_AT", 4)

    def job(search):
        store = opened(tmp_path)
        for trial in range(15):
            record(store, search, trial)
            store.read()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(job, range(4)))
    assert opened(tmp_path).read().groupby("search").size().tolist() == [15] * 4
    assert len(list(tmp_path.glob("*/*.parquet"))) < 4


def test_a_pack_that_is_cut_short_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "PACK_AT", 2)
    store = opened(tmp_path)
    for trial in range(3):
        record(store, 0, trial)
    monkeypatch.setattr(store._folder, "delete", lambda name: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        store.read()
    assert opened(tmp_path).read()["trial"].tolist() == ["0", "1", "2"]


def test_a_trial_that_ran_twice_counts_as_it_last_ended(tmp_path):
    store = opened(tmp_path.as_uri())
    record(store, 0, 0, float("nan"))
    record(store, 0, 0, 2.0)
    assert opened(tmp_path).read()["loss"].tolist() == [2.0]


@pytest.mark.parametrize("change", [{"metric": "r2"}, {"mode": "max"}, {"knobs": ("x", "y")}])
def test_another_kind_of_job_has_its_own_trials(tmp_path, change):
    record(opened(tmp_path), 0, 0)
    assert opened(tmp_path, **change).read().empty


def test_a_damaged_file_is_named_and_kept(tmp_path):
    record(opened(tmp_path), 0, 0)
    [file] = tmp_path.glob("*/*.parquet")
    file.write_bytes(b"oops")
    with pytest.raises(StorageError, match=file.name):
        opened(tmp_path).read()
    assert file.read_bytes() == b"oops"


def test_a_newer_format_and_a_location_that_is_no_folder_are_refused(tmp_path):
    opened(tmp_path)
    [file] = tmp_path.glob("*/job.json")
    file.write_text('{"format_version": 99}')
    with pytest.raises(StorageError, match="upgrade"):
        opened(tmp_path)
    with pytest.raises(StorageError, match="Cannot"):
        opened(file)


@pytest.mark.parametrize(
    ("past", "now", "kept"),
    [
        ([{"epochs": 5}] * 4 + [{"epochs": 9}] * 2, {"epochs": 9}, 2),
        ([{"epochs": 5}] * 6 + [{"epochs": n} for n in (6, 7, 8)], {"epochs": 9}, 0),
        ([{"store": n, "epochs": 5} for n in range(6)], {"store": 9, "epochs": 5}, 6),
        ([{"store": n, "epochs": 5} for n in range(6)], {"store": 9, "epochs": 9}, 0),
    ],
)
def test_settings_must_match_but_a_name_of_the_data_need_not(past, now, kept):
    trials = pd.DataFrame(
        {"series": map(str, range(len(past))), "constants": map(json.dumps, past)}
    )
    assert len(with_constants(trials, now, "new")) == kept
