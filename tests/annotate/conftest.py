import pytest

from annotate_page import Annotator, headless_browser
from box_samples import write_photos


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    with headless_browser(tmp_path_factory.mktemp("downloads")) as driver:
        yield driver


@pytest.fixture
def user(browser):
    user = Annotator(browser)
    yield user
    errors = user.errors()
    user.driver.get("about:blank")
    assert errors == []


@pytest.fixture
def images(tmp_path):
    return write_photos(tmp_path / "images")
