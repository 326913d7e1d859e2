import pytest

from daemons import OPTSWARM, Cluster


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPTSWARM_BINARY", str(OPTSWARM))


@pytest.fixture
def cluster():
    with Cluster() as started:
        yield started
