import pytest

from tests.support.toy_laws import train_tiny


@pytest.fixture(scope="session")
def tiny_bilstm(tmp_path_factory):
    return train_tiny(tmp_path_factory.mktemp("bilstm") / "tiny")
