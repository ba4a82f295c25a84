import signal
from pathlib import Path

import pytest
from hypothesis import settings

from pgmcore import _core, build_info

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# A job that a shell starts in the background inherits an ignored SIGINT, and so would the tests of Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the data sets in ../shared/data")
    return folder


@pytest.fixture(params=_core.simd_levels())
def simd_level(request):
    default = _core.simd_level()
    _core.set_simd_level(request.param)
    yield request.param
    _core.set_simd_level(default)


@pytest.fixture
def gpu():
    if problem := build_info()["cuda_problem"]:
        pytest.skip(f"needs a GPU: {problem}")


@pytest.fixture(scope="session")
def dinov2_file():
    from pgmcore.models.backbone import weights_file

    try:
        return weights_file()
    except OSError as error:
        pytest.skip(f"needs the backbone: {error}")
