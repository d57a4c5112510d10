import json

import pandas as pd
import pytest

from raytai import DataError, read
from raytai.data.frequencies import parse_frequency

AMBIGUOUS = {"air_quality_uci.csv": {"missing": -200}, "exchange_rate_gluonts.json": {"freq": "B"}}


def test_publishers_files_match_their_known_contents(public_data):
    files = json.loads((public_data / "files" / "expected.json").read_text())
    assert len(files) == 14
    for name, known in files.items():
        panel = read(public_data / "files" / name, **AMBIGUOUS.get(name, {}))
        frame = panel.to_frame()
        count, total = (
            known.get(f"{k}_if_duplicates_averaged", known[k]) for k in ("n_values", "sum")
        )
        assert (len(panel), frame["y"].count()) == (known["n_series"], count), name
        assert frame["y"].sum() == pytest.approx(total, rel=1e-9), name
        assert panel.freq == parse_frequency(known["freq"]), name
        assert frame["ds"].min() == pd.Timestamp(known["first"]), name
        assert frame["ds"].max() == pd.Timestamp(known["last"]), name


@pytest.mark.parametrize("name", AMBIGUOUS)
def test_ambiguous_files_are_refused_with_the_option_that_settles_them(public_data, name):
    (option,) = AMBIGUOUS[name]
    with pytest.raises(DataError, match=f"{option}=.*--{option}"):
        read(public_data / "files" / name)
