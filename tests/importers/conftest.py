import pytest

from benchproof.importers import reading


@pytest.fixture(autouse=True)
def every_file_has_an_extract(monkeypatch):
    """An import keeps an extract only if it reads alike, so every file in these tests puts that to the proof."""

    def checked(file, *others):
        extract = extract_of(file, *others)
        assert extract, f"No extract of {file.name} gives its results."
        return extract

    extract_of = reading.extract_of
    monkeypatch.setattr(reading, "extract_of", checked)
