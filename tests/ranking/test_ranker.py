import json

import numpy as np
import pandas as pd
import pytest

from raytai import ConfigError, DataError, Panel, Ranker, Space, StorageError
from raytai.ranking.features import series_features

SPACE = Space.grid(context=[8, 64], transform=["none", "log"])


def panel(seed):
    """Rows 1, 4, 7 and so on are random walks, and the others noise."""
    noise = np.random.default_rng(seed).normal(size=(30, 100))
    return Panel.from_arrays([row.cumsum() if i % 3 == 1 else row for i, row in enumerate(noise)])


def fitted(scales=1.0):
    """Noise is best with a long context, a walk with a short one; "log" always costs a little."""
    rows = [
        (
            history,
            index,
            1 + ((c["context"] == 8) != (history % 3 == 1)) + (c["transform"] == "log") / 9,
        )
        for history in range(30)
        for index, c in enumerate(SPACE)
    ]
    trials = pd.DataFrame(rows, columns=["history", "config", "loss"])
    trials["loss"] *= np.broadcast_to(scales, 30)[trials["history"]]
    return Ranker.fit(series_features(panel(0)), SPACE, trials, {"model": "m"})


@pytest.fixture(scope="module")
def ranker():
    return fitted()


def test_new_series_get_the_configs_that_suited_their_kind(ranker):
    noise, walk = (ranker.rank(panel(1).series(row)) for row in (0, 1))
    assert noise[0] == {"context": 64, "transform": "none"}
    assert walk[0] == {"context": 8, "transform": "none"}
    assert len(noise) == len(SPACE)
    assert ranker.importance().sum() == pytest.approx(1)


def test_losses_are_compared_only_within_a_series(ranker):
    scaled = fitted(scales=10.0 ** np.arange(30))
    assert np.array_equal(scaled.scores(panel(1), 1, SPACE), ranker.scores(panel(1), 1, SPACE))


def test_a_saved_ranker_scores_the_same_and_replaces_the_last(ranker, tmp_path):
    (tmp_path / "trees-old.txt").write_text("")
    ranker.save(tmp_path.as_uri())
    loaded = Ranker.load(tmp_path)
    assert np.array_equal(loaded.scores(panel(1), 1, SPACE), ranker.scores(panel(1), 1, SPACE))
    assert sorted(file.suffix for file in tmp_path.iterdir()) == [".json", ".txt"]


def test_a_missing_damaged_or_newer_ranker_is_refused(ranker, tmp_path):
    with pytest.raises(StorageError, match="no ranker"):
        Ranker.load(tmp_path)
    ranker.save(tmp_path)
    next(tmp_path.glob("*.txt")).write_text("tree")
    with pytest.raises(StorageError, match="damaged"):
        Ranker.load(tmp_path)
    (tmp_path / "ranker.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(StorageError, match="upgrade"):
        Ranker.load(tmp_path)


def test_another_model_or_space_is_refused(ranker):
    ranker.check("m", Space(reversed(SPACE)))
    with pytest.raises(ConfigError, match="made for m, not other"):
        ranker.check("other", SPACE)
    with pytest.raises(ConfigError, match="another space"):
        ranker.check("m", Space.grid(context=[8]))


def test_nothing_to_compare_is_refused():
    trials = pd.DataFrame({"history": [0, 0], "config": [0, 1], "loss": [1.0, np.nan]})
    with pytest.raises(DataError, match="two scored configs"):
        Ranker.fit(np.zeros((1, 16)), SPACE, trials, {})
