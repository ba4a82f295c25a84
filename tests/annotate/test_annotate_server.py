"""Who can reach the server, and what it refuses."""

import asyncio
import http.client
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image

from annotate_page import running_server
from annotate_work import WORK
from box_samples import photo_of, write_photos
from pgmcore.annotate.sources import open_project
from pgmcore.files.images import read_image

aiohttp = pytest.importorskip("aiohttp")


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder = write_photos(tmp_path_factory.mktemp("served") / "images")
    photo_of([]).save(folder.parent / "private.png")
    (folder / "link.png").symlink_to(folder.parent / "private.png")
    return folder


@pytest.fixture(scope="module")
def address(images):
    with running_server(images) as printed:
        assert urlsplit(printed).hostname == "127.0.0.1"
        yield printed


def get(address, path):
    parts = urlsplit(address)
    connection = http.client.HTTPConnection(parts.netloc, timeout=200)
    connection.request("GET", path if path.startswith("/") else parts.path + path)
    response = connection.getresponse()
    return response.status, response.read()


def replies(address, *messages, headers=None):
    async def talk():
        async with (
            aiohttp.ClientSession() as session,
            session.ws_connect(f"{address}api/socket", headers=headers) as socket,
        ):
            answers = []
            for message in messages:
                await socket.send_json(message)
                while "reply" not in (answer := await socket.receive_json()):
                    pass
                answers.append(answer)
            return answers

    return asyncio.run(talk())


def test_the_token_is_needed(address):
    assert get(address, "")[0] == get(address, "api/photos/0/picture")[0] == 200
    for path in ("/", "/main.js", "/api/socket", "/api/photos/0/picture", "/wrong/api/photos/0/picture"):
        assert get(address, path)[0] == 403


@pytest.mark.parametrize(
    "headers", [{"Host": "other.test"}, {"Origin": "http://other.test"}, {"Origin": "null"}]
)
def test_other_hosts_and_origins_are_refused(address, headers):
    with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
        replies(address, headers=headers)


def test_nothing_outside_the_folder_is_served(address):
    for path in ("../private.png", "..%2Fserver.py", "api/photos/-1/picture", "api/downloads/..%2Fa.png"):
        assert get(address, path)[0] == 404
    assert get(address, "api/photos/3/picture")[0] == 400
    assert get(address, "api/photos/2/picture") == (
        400,
        b"link.png is a link to a file outside the image folder",
    )


BOX = {"op": "shape", "id": "1", "photo": 0, "object": "a", "name": "cat", "box": [1, 2, 30, 40]}
CLICK = {key: value for key, value in BOX.items() if key != "box"} | {"new": True}


@pytest.mark.parametrize(
    "message",
    [
        BOX | {"box": [1, 2, 3]},
        BOX | {"box": [30, 2, 10, 40]},
        BOX | {"box": [0, 0, float("nan"), 9]},
        BOX | {"box": [500, 500, 600, 600]},
        BOX | {"box": 4},
        BOX | {"name": " "},
        BOX | {"object": []},
        BOX | {"photo": -1},
        BOX | {"op": "other"},
        CLICK | {"stroke": {"points": [], "foreground": True, "radius": 1}},
        CLICK | {"stroke": {"points": [[1e30, 0]], "foreground": True, "radius": 1}},
        CLICK | {"stroke": {"points": [[1, 1]], "foreground": False, "radius": 1}},
        CLICK | {"stroke": {"points": [[1, 1]]}},
        {"op": "export", "format": "../other"},
    ],
)
def test_a_bad_request_is_refused_and_not_saved(address, images, message):
    (reply,) = replies(address, message)
    assert reply["error"] and not reply["unsaved"]
    assert not (images / WORK).exists()


def test_an_edit_that_is_sent_twice_is_saved_once(address, images):
    try:
        assert ["error" in reply for reply in replies(address, BOX, BOX)] == [False, False]
        assert (images / WORK).read_text().count('"kind":"edit"') == 1
    finally:
        (images / WORK).unlink()


def test_the_address_given_to_the_browser_works_once(images):
    from aiohttp import test_utils

    from pgmcore.annotate.server import create_app

    async def statuses(project):
        port = test_utils.unused_port()
        app = create_app(project, port, "token", "ticket")
        async with test_utils.TestClient(test_utils.TestServer(app, port=port)) as client:
            return [(await client.get("/ticket")).status for _ in range(2)]

    with open_project(images, read_only=True) as project:
        assert asyncio.run(statuses(project)) == [200, 403]


def test_a_downloaded_cutout_keeps_a_deep_photos_values(tmp_path):
    pixels = np.asarray(photo_of([(10, 10, 60, 60)]).convert("L")).astype(np.uint16) * 200 + 7
    Image.fromarray(pixels).save(tmp_path / "deep.png")
    with running_server(tmp_path) as address:
        ask = {"op": "picture", "photo": 0, "object": "a", "kind": "cutout"}
        offer = replies(address, BOX | {"box": [5, 5, 65, 65]}, ask)[1]["result"]
        saved = read_image(get(address, f"api/{offer}")[1]).pixels
    assert saved[35, 35].tolist() == [*3 * [pixels[35, 35]], 65535]
