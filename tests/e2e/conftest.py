import pytest

from daemons import OPTSWARM, Cluster


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPTSWARM_BINARY", str(OPTSWARM))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))


@pytest.fixture
def cluster():
    with Cluster() as started:
        yield started
