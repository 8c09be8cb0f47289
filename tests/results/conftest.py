import pytest

from tests.results.released.fixtures import unpack_release


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The folder of what 89cdc0e stored, and what it showed of each result."""
    folder = tmp_path_factory.mktemp("release")
    return folder, unpack_release(folder)["results"]
