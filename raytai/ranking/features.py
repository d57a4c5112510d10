"""The published series features: tsfresh calculators on a bounded tail of each series."""

import warnings

import numpy as np

from raytai.data.panel import Panel

TAIL = 1176  # The longest published context: 49 days of hours.
FEATURES = (
    "mean",
    "variance",
    "standard_deviation",
    "abs_energy",
    "skewness",
    "kurtosis",
    "autocorrelation_1",
    "autocorrelation_season",
    "partial_autocorrelation_2",
    "number_peaks",
    "linear_trend_slope",
    "linear_trend_rvalue",
    "fourier_entropy",
    "ratio_beyond_2_sigma",
    "time_reversal_asymmetry",
    "length",
)


def series_features(histories: Panel) -> np.ndarray:
    """(series, features), with NaN for what a series is too short or too flat to have."""
    table = np.full((len(histories), len(FEATURES)), np.nan)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # tsfresh warns where it returns NaN.
        for row in range(len(histories)):
            tail = histories.series(row)[-TAIL:]
            seen = np.flatnonzero(~np.isnan(tail))
            if len(seen):
                filled = np.interp(np.arange(seen[0], seen[-1] + 1), seen, tail[seen])
                table[row] = _calculate(filled, histories.season)
    return np.where(np.isfinite(table), table, np.nan)


def _calculate(values: np.ndarray, season: int) -> list[float]:
    from tsfresh.feature_extraction import feature_calculators as ts  # Takes seconds to import.

    first, seasonal = (ts.autocorrelation(values, lag) for lag in (1, season))
    second = ts.autocorrelation(values, 2)
    trend = ts.linear_trend(values, [{"attr": "slope"}, {"attr": "rvalue"}])
    return [
        ts.mean(values),
        ts.variance(values),
        ts.standard_deviation(values),
        ts.abs_energy(values),
        ts.skewness(values),
        ts.kurtosis(values),
        first,
        seasonal,
        np.divide(second - first**2, 1 - first**2),  # Durbin-Levinson, from the two above.
        ts.number_peaks(values, 3),
        *(value for _, value in trend),
        ts.fourier_entropy(values, 10) if np.ptp(values) else np.nan,
        ts.ratio_beyond_r_sigma(values, 2),
        ts.time_reversal_asymmetry_statistic(values, 1),
        len(values),
    ]
