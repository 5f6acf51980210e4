import pytest

import tokenwell


@pytest.fixture(scope="session")
def online(tmp_path_factory):
    return tokenwell.Catalog(cache_dir=tmp_path_factory.mktemp("hub"), offline=False)
