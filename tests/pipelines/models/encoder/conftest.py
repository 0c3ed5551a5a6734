import pytest

from tests.support.toy_encoder import toy_encoder, train_toy


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return toy_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def bundle(encoder, tmp_path_factory):
    return train_toy(encoder, tmp_path_factory.mktemp("bundle"), epochs=2, dropout=0.1)
