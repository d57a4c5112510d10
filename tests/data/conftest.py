import pytest

from raytai import read


@pytest.fixture
def read_text(tmp_path):
    """Saves lines, given with `|` between them, as a file and reads it."""

    def save_and_read(text, *, name="data.csv", saved_in="utf-8", **options):
        path = tmp_path / name
        path.write_bytes(text.replace("|", "\n").encode(saved_in))
        return read(path, **options)

    return save_and_read
