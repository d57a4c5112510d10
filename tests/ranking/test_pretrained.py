from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import raytai
from raytai import ConfigError, Ranker
from raytai.data.metrics import score_windows
from raytai.models.registry import get_forecaster
from raytai.ranking.corpus import sources
from raytai.ranking.gains import PROFILED, pretrained
from raytai.ranking.pretraining import NEVER_SHIPPED, make_examples, train

TINY = "chronos-bolt-tiny"


@pytest.mark.parametrize("model", [*PROFILED, "auto"])
def test_a_shipped_ranker_says_what_it_learned_from(model):
    about = pretrained(model).about
    assert about["model"] == model
    assert len(about["families"]) > 15
    assert not set(NEVER_SHIPPED) & set(about["families"])


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_scores_do_not_depend_on_units(make_panel, unit):
    panel = make_panel()
    space = get_forecaster(TINY).space(panel.freq, 24)
    scaled = replace(panel, values=panel.values * unit)
    ours, theirs = (pretrained(TINY).scores(data, 24, space) for data in (panel, scaled))
    np.testing.assert_allclose(ours, theirs, atol=2e-3)


def test_a_shipped_ranker_survives_saving(make_panel, tmp_path):
    pretrained("chronos-2").save(tmp_path)
    series = make_panel(1)
    assert Ranker.load(tmp_path).rank(series) == pretrained("chronos-2").rank(series)


def test_a_shipped_ranker_is_refused_for_another_model(make_panel):
    with pytest.raises(ConfigError, match=f"made for {TINY}"):
        raytai.forecast(make_panel(), 24, model="seasonal-naive", ranker=pretrained(TINY))


def test_picks_beat_the_default_on_the_sample_that_the_ranker_never_saw():
    panel = raytai.sample().sample(20)
    errors = []
    for choice in ({"budget": 1}, {"config": {}}):
        result = raytai.forecast(panel.take(back=24), 24, model=TINY, **choice)
        errors.append(score_windows(panel, np.arange(20), 24, result.quantiles)["mase"].mean())
    assert errors[0] < errors[1]


def test_training_reads_the_stored_losses_and_leaves_a_family_out(public_data):
    names = ("hospital_monthly", "m3_quarterly")
    corpus = [next(sources(public_data / "panels", name)) for name in names]
    examples = make_examples(corpus, Path(__file__).parents[2] / "benchmarks" / "losses")
    about = train(examples, leave_out=["m3"]).about
    assert about["families"] == ["hospital"]
    assert all(about["pairs"][model] > 100 for model in PROFILED)
