import pytest

from programs import Cluster


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cluster():
    with Cluster() as started:
        yield started
