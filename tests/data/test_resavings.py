"""The sample, after the programs that people open it in have saved it again."""

import io

import numpy as np
import pytest

from raytai import read, sample

WINDOWS = {"lineterminator": "\r\n"}
# How each spells a time, and its arguments for `to_csv`.
SAVINGS = {
    "Notepad": (lambda t: f"{t:%F %T}", WINDOWS | {"encoding": "utf-8-sig"}),
    "Excel, US": (lambda t: f"{t.month}/{t.day}/{t.year} {t.hour}:{t:%M}", WINDOWS),
    "Excel, UK": (lambda t: f"{t:%d/%m/%Y %H:%M}", WINDOWS | {"encoding": "cp1252"}),
    "Excel, German": (lambda t: f"{t:%d.%m.%y %H:%M}", WINDOWS | {"sep": ";", "decimal": ","}),
    "Excel, Mac": (lambda t: f"{t.month}/{t.day}/{t:%y} {t.hour}:00", {"lineterminator": "\r"}),
    "Excel, unformatted": (lambda t: f"{t.value / 864e11 + 25569:.5f}", WINDOWS),
    "Unicode text": (lambda t: f"{t:%F %H:%M}", WINDOWS | {"sep": "\t", "encoding": "utf-16"}),
    "LibreOffice": (lambda t: f"{t:%m/%d/%y %I:%M %p}", {"quoting": 2}),
    "typed": (lambda t: f" {t.day} {t:%b %Y} {t.hour % 12 or 12}{t:%p} ".lower(), {}),
}


@pytest.mark.parametrize("layout", ["long", "wide"])
@pytest.mark.parametrize("saving", SAVINGS)
def test_the_sample_reads_back_equal(saving, layout):
    panel, (spell, options) = sample().take([0, 9, 59], last=24 * 33), SAVINGS[saving]
    frame = panel.to_frame().set_axis(["Series", "Time", "Departures"], axis=1)
    if layout == "wide":
        frame = frame.pivot(index="Time", columns="Series", values="Departures")
        frame = frame[panel.ids].reset_index()
    file = io.BytesIO()
    frame.assign(Time=frame["Time"].map(spell)).to_csv(file, index=False, **options)
    file.seek(0)
    found = read(file)
    assert (found.ids.tolist(), found.fingerprint) == (panel.ids.tolist(), panel.fingerprint)
    assert found.stamps(np.arange(2)).equals(panel.stamps(np.arange(2)))
