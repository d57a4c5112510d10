import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from raytai.ranking.encoding import encode, flatten, learn_encoding, nest


def test_numbers_stand_for_themselves_and_the_unknown_is_nan():
    encoding = learn_encoding([{"n": 4, "sizes": [1]}, {"n": 0.5, "sizes": None}])
    table = encode([{"n": 7, "sizes": None}, {"sizes": (1,)}, {"n": "x", "sizes": "new"}], encoding)
    np.testing.assert_array_equal(table, [[7, 1], [np.nan, 0], [np.nan, np.nan]])


KEYS = st.sampled_from("abc")


@given(
    st.dictionaries(KEYS, st.recursive(st.integers(), lambda inner: st.dictionaries(KEYS, inner)))
)
def test_nesting_undoes_flattening(config):
    assert nest(flatten(config)) == config
