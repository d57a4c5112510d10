import os
import time
import uuid
from pathlib import Path

import pytest

from raytai.models.naive import SeasonalNaive
from raytai.models.spaces import Space


class Scripted(SeasonalNaive):
    """Seasonal naive plus a "shift", which misbehaves as told and keeps a diary in a folder.

    It has no `load`, so that no process imports torch for it.
    """

    def __init__(self, folder, name="scripted", *, raises=(), crashes=(), waits=(), once=None):
        self.folder, self.name = Path(folder), name
        self.raises, self.crashes, self.waits = set(raises), set(crashes), set(waits)
        self.once = once or (lambda: True)  # When the waiting starts.

    def space(self, freq, horizon):
        return Space.grid(shift=[0, 1])

    def predict(self, histories, horizon, config):
        ids = set(histories.ids)
        if ids & self.waits and self.once():
            self.note("waiting", os.getpid())
            while not (self.folder / "go").exists():
                time.sleep(0.02)
        if ids & self.crashes:
            os._exit(1)
        if ids & self.raises:
            raise ValueError("cannot do this one")
        self.note("done", " ".join(map(str, histories.ids)))
        return super().predict(histories, horizon, config) + config.get("shift", 0)

    def note(self, event, text):
        draft = self.folder / uuid.uuid4().hex
        draft.write_text(str(text))
        draft.rename(f"{draft}.{event}")

    def notes(self, event):
        return [path.read_text() for path in self.folder.glob(f"*.{event}")]

    def release(self):
        (self.folder / "go").touch()


@pytest.fixture
def scripted(tmp_path):
    folder = tmp_path / "diary"
    folder.mkdir()
    yield lambda *name, **script: Scripted(folder, *name, **script)
    (folder / "go").touch()
