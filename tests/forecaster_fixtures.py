"""Every built-in forecaster, for the tests that all of them must pass."""

import pytest

from raytai.models.registry import NAMES

# Bolt-small runs the same code as Bolt-tiny.
FORECASTERS = [name for name in NAMES if name != "chronos-bolt-small"]


@pytest.fixture(scope="session", params=FORECASTERS)
def any_model(request):
    """A value for `model=`. Moirai has made-up weights, and PatchTST trains only briefly."""
    if request.param == "moirai":
        return request.getfixturevalue("moirai_folder")
    if request.param == "patchtst":
        from raytai.models.patchtst import PatchTST

        return PatchTST(steps=2)
    return request.param
