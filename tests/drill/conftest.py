import pytest


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Where the drill's own scratch folder goes."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    return tmp_path / "tmp"
