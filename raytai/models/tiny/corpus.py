"""What the shipped weights are trained on: a catalog's panels, less the test families."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from raytai.data.catalog import read_catalog, read_panel
from raytai.data.frequencies import step_seconds
from raytai.data.panel import Panel
from raytai.models.tiny.synthetic import dated, synthetic_panels

TEST_FAMILIES = ("nyc_flights", "ett", "nn5", "aus_retail", "nab_cloud")
_GENERATED = 16_000  # Series, at most.
# From a step in seconds to the coarser frequencies that are made by averaging so many steps.
_COARSER = {
    300: {"15min": 3, "h": 12},
    3600: {"3h": 3, "D": 24},
    86_400: {"W": 7},
    604_800: {"MS": 4},
}


def training_panels(folder: Path) -> dict[str, Panel]:
    """A catalog's panels by name, without the test families."""
    families = read_catalog(folder)["family"]
    names = families.index[~families.isin(TEST_FAMILIES)]
    return {name: read_panel(folder, name) for name in names}


def _by_size(panels: Collection[Panel]) -> list[tuple[Panel, float]]:
    """Each panel with its share of the windows, which grows slowly with its size."""
    sizes = np.array([len(panel.values) * len(panel) ** 0.5 for panel in panels]) ** 0.3
    return list(zip(panels, (sizes / sizes.sum()).tolist(), strict=True))


def training_mix(panels: Collection[Panel], *, windows: int) -> list[tuple[Panel, float]]:
    """The panels, coarser and summed versions of them, and generated series, with their shares.

    `windows` is how many will be drawn, so that a short run generates few series.
    """
    rng = np.random.default_rng(0)
    derived = [_summed(panel, rng) for panel in panels]
    for panel in panels:
        coarser = _COARSER.get(round(step_seconds(panel.freq)), {})
        derived += [_averaged(panel, freq, steps) for freq, steps in coarser.items()]
    parts = [
        (_by_size(panels), 0.325),
        (_by_size(derived), 0.175),
        (synthetic_panels(min(windows // 32, _GENERATED), seed=0), 0.5),
    ]
    return [(panel, share * weight) for mix, weight in parts for panel, share in mix]


def _averaged(panel: Panel, freq: str, steps: int) -> Panel:
    series = [panel.series(row) for row in range(len(panel))]
    means = [values[len(values) % steps :].reshape(-1, steps).mean(1) for values in series]
    return dated(means, freq)


def _summed(panel: Panel, rng: np.random.Generator) -> Panel:
    """Random weighted sums of a few series each, aligned at their ends."""
    sums = []
    for _ in range(max(len(panel), 30)):
        parts = [panel.series(row) for row in rng.integers(len(panel), size=rng.integers(2, 5))]
        length = min(map(len, parts))
        sums.append(sum(rng.random() * part[-length:] / (np.nanstd(part) or 1) for part in parts))
    return dated(sums, panel.freq)
