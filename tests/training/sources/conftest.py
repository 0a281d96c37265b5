import pytest

from training.sources.files import read_tables
from training.sources.tabular.options import TableOptions


@pytest.fixture
def read(tmp_path):
    def read(text, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_tables([path], TableOptions(**options))

    return read
