import numpy as np
import pandas as pd
import pytest

from raytai import ConfigError, DataError, Task


def test_windows_lie_back_to_back_and_the_history_ends_before_the_first():
    task = Task([np.arange(20), np.arange(5)], horizon=3, windows=2)
    assert task.backs.tolist() == [6, 3]
    history = task.history()
    assert (history.values.tolist(), history.lengths.tolist()) == (list(range(14)), [14, 0])


def test_reading_options_reach_the_reader():
    frame = pd.DataFrame({"day": pd.date_range("2024", periods=9), "a": 1.5, "b": 2.5})
    task = Task(frame, np.int64(2), target="b", description="Sales")
    assert (task.panel.ids.tolist(), task.panel.description) == (["b"], "Sales")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"horizon": bad}, "horizon must be") for bad in (0, -1, 1.5, "7", True, None)),
        ({"horizon": 10_001}, "limit of 10,000"),
        ({"horizon": 1, "windows": 0}, "windows must be"),
        ({"horizon": 1, "metric": "rmse"}, "mase, sql, mae, smape"),
    ],
)
def test_a_bad_argument_is_refused_before_the_data_is_opened(options, message):
    with pytest.raises(ConfigError, match=message):
        Task("absent.csv", **options)


def test_windows_must_leave_some_history():
    assert Task(np.arange(7), 3, windows=2).history().lengths.tolist() == [1]
    with pytest.raises(DataError, match=r"6 points.*fewer windows"):
        Task(np.arange(6), 3, windows=2)
