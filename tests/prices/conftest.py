import pytest

from marules.prices import load


@pytest.fixture
def write_text(tmp_path):
    """Return a function that writes `text`, in which `|` ends a line, to a file and returns its path."""

    def write_file(text, name="prices.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes((text.replace("|", "\n") + "\n").encode(encoding))
        return path

    return write_file


@pytest.fixture
def load_text(write_text):
    """Return a function that loads `text` as a price file with the given options."""
    return lambda text, **options: load(write_text(text), **options)


@pytest.fixture
def write_frame(tmp_path):
    """Return a function that writes `frame` as a CSV file and returns its path."""

    def write_file(frame, name="prices.csv"):
        frame.to_csv(tmp_path / name)
        return tmp_path / name

    return write_file
