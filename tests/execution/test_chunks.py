import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from raytai.data.panel import Panel
from raytai.execution.chunks import CHUNK_POINTS, cut
from raytai.execution.runs import Runs
from raytai.models.batching import BATCH_POINTS

MODELS = {"a": object(), "b": object()}
CONFIGS = [
    {"model": model, "context_length": context, "transform": transform}
    for model in MODELS
    for context in (64, 4096)
    for transform in ("none", "log", "trend")
]


@given(st.lists(st.integers(1, 5000), min_size=1, max_size=60), st.integers(1, 8), st.randoms())
def test_each_run_is_in_one_chunk_with_its_other_transforms(lengths, workers, random):
    panel = Panel.from_arrays([np.zeros(length) for length in lengths])
    series, config, back = np.ix_(range(len(panel)), range(len(CONFIGS)), [0, 24])
    runs = Runs.of(CONFIGS, series, config, back)
    runs = runs.take(random.sample(range(len(runs)), len(runs)))

    chunks = cut(panel, 24, runs, MODELS, workers=workers)

    assert sorted(np.concatenate([chunk.rows for chunk in chunks])) == list(range(len(runs)))
    for chunk in chunks:
        part = runs.take(chunk.rows)
        assert {CONFIGS[index]["model"] for index in part.config} == {chunk.model}
        twins = np.stack([part.series, part.back, part.config // 3], axis=1)
        assert (np.unique(twins, axis=0, return_counts=True)[1] == 3).all()
        assert chunk.cost < CHUNK_POINTS["cpu"] + 3 * 4400


def test_chunks_hold_fewer_long_series_than_short_ones():
    panel = Panel.from_arrays([np.zeros(50)] * 3000 + [np.zeros(2000)] * 300)
    chunks = cut(panel, 24, Runs.of([{}], np.arange(len(panel))), MODELS)
    assert set(panel.lengths[chunks[0].rows]) == {2000}
    assert len(chunks[-2].rows) > 10 * len(chunks[0].rows)


@given(st.integers(200, 2000), st.integers(2, 8))
def test_workers_that_take_the_next_chunk_finish_together(count, workers):
    panel = Panel.from_arrays([np.zeros(2048)] * count)
    spent = np.zeros(workers)
    for chunk in cut(panel, 24, Runs.of([{}], np.arange(count)), MODELS, workers=workers):
        spent[spent.argmin()] += chunk.cost
    assert spent.max() - spent.mean() < max(0.07 * spent.mean(), BATCH_POINTS["cpu"] / 2)


def test_a_model_that_trains_gets_one_chunk_for_each_config():
    class Trains:
        fit = None

    panel = Panel.from_arrays([np.zeros(1000)] * 400)
    runs = Runs.of([{"patch_size": 8}, {"patch_size": 16}], *np.ix_(range(400), range(2)))
    chunks = cut(panel, 24, runs, {"trains": Trains()}, workers=4)
    assert [len(set(runs.config[chunk.rows])) for chunk in chunks] == [1, 1]
