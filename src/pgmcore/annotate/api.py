"""The page's socket. All requests run in turn on one thread, and every tab is told of each change."""

import asyncio
import io
import json
import logging
import secrets
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Any, TypeVar
from urllib.parse import quote

from aiohttp import WSMsgType, web

from pgmcore.annotate import downloads, edits, views
from pgmcore.annotate.edits import Message, PhotoEditor
from pgmcore.annotate.export import Export
from pgmcore.annotate.history import Author
from pgmcore.annotate.project import Project
from pgmcore.annotate.subjects import text, well_formed
from pgmcore.formats.writing import WRITERS

T = TypeVar("T")
log = logging.getLogger(__name__)

_PHOTO_EDITS: dict[str, Callable[[PhotoEditor, Message], Any]] = {
    "shape": PhotoEditor.shape,
    "unstroke": PhotoEditor.unstroke,
    "assign": PhotoEditor.assign,
    "delete": PhotoEditor.delete,
    "done": PhotoEditor.done,
    "undo": PhotoEditor.step,
    "redo": PhotoEditor.step,
}
_CLASS_EDITS: dict[str, Callable[[Project, Message], Any]] = {
    "addClass": edits.add_class,
    "renameClass": edits.rename_class,
    "removeClass": edits.remove_class,
}
# Photos whose headers are read between two reports to the tabs.
_CHECKED_AT_ONCE = 200
_PIECE_BYTES = 1 << 20


@dataclass(eq=False)
class Tab(Author):
    index: int | None = None
    # A tab that has stopped reading must not hold up the others.
    outbox: asyncio.Queue[Message] = field(default_factory=asyncio.Queue)


class Api:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._worker = ThreadPoolExecutor(1, "project")
        self._tabs: set[Tab] = set()
        self._downloads: dict[str, tuple[str, IO[bytes]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._stopping = threading.Event()

    def routes(self, prefix: str) -> list[web.RouteDef]:
        return [
            web.get(f"{prefix}/socket", self._socket),
            web.get(prefix + r"/photos/{index:\d{1,9}}/picture", self._picture),
            web.get(prefix + "/downloads/{key}", self._download, allow_head=False),
        ]

    async def lifetime(self, app: web.Application) -> AsyncIterator[None]:
        self._loop = asyncio.get_running_loop()
        self._spawn(self._check_photos())
        yield
        self._stopping.set()

    async def _socket(self, request: web.Request) -> web.WebSocketResponse:
        socket, tab = web.WebSocketResponse(compress=False), Tab()
        await socket.prepare(request)
        sender = self._spawn(_forward(tab.outbox, socket))
        try:
            await self._in_turn(self._welcome, tab)
            async for frame in socket:
                if frame.type is WSMsgType.TEXT and isinstance(message := json.loads(frame.data), dict):
                    if message.get("op") == "export":
                        self._spawn(self._reply(tab, message, self._export(tab, message)))
                    else:
                        await self._reply(tab, message, self._in_turn(self._handle, tab, message))
        finally:
            tab.is_open = False
            self._worker.submit(self._tabs.discard, tab)
            sender.cancel()
        return socket

    async def _reply(self, tab: Tab, message: Message, work: Coroutine[Any, Any, Any]) -> None:
        try:
            reply = {"result": await work}
        except Exception as error:
            if not isinstance(error, ValueError | OSError):
                log.exception("%s failed", message.get("op"))
            # A ValueError refuses the request. After anything else it is worth another try.
            reply = {
                "error": str(error) or type(error).__name__,
                "unsaved": not isinstance(error, ValueError),
            }
        tab.outbox.put_nowait(reply | {"reply": message.get("request")})

    def _welcome(self, tab: Tab) -> None:
        self._tabs.add(tab)
        self._tell(tab, {"job": views.job_view(self._project), "classes": views.classes_view(self._project)})

    def _handle(self, tab: Tab, message: Message) -> Any:
        project, result = self._project, None
        with well_formed():
            match op := message["op"]:
                case "preview":
                    return PhotoEditor(project, self._index(message["photo"]), tab).preview(message)
                case "worst":
                    return views.next_worst(project, message.get("after"))
                case "picture":
                    index = self._index(message["photo"])
                    name, content = downloads.object_picture(
                        project, index, message["object"], message["kind"]
                    )
                    return self._offer(name, io.BytesIO(content))
                case "open":
                    tab.index = self._index(message["photo"])
                    self._report(tab.index, [tab])
                case _ if op in _CLASS_EDITS:
                    _CLASS_EDITS[op](project, message)
                    self._report(None, list(self._tabs))
                case _ if op in _PHOTO_EDITS:
                    index = self._index(message["photo"])
                    if text(message["id"]) not in project.work_on(index).history:
                        result = _PHOTO_EDITS[op](PhotoEditor(project, index, tab), message)
                    self._report(index, [each for each in self._tabs if each.index == index])
                case _:
                    raise ValueError(f"unknown request: {op!r:.60}")
        return result

    def _report(self, index: int | None, watchers: list[Tab]) -> None:
        """Tell the watchers how their photos stand, and every tab of the classes and the photo's row."""
        project = self._project
        photos = {tab: views.photo_view(project, tab.index, tab) for tab in watchers if tab.index is not None}
        news: Message = {"classes": views.classes_view(project)}
        if index is not None:
            news["changedRows"] = {index: views.row_view(project, index)}
        for tab in self._tabs:
            self._tell(tab, news | {"photo": photos.get(tab)})

    async def _export(self, tab: Tab, message: Message) -> Message:
        if message.get("format") not in list(WRITERS):
            raise ValueError(f"the format must be one of {', '.join(WRITERS)}")
        export, told = await self._in_turn(Export, self._project), 0.0

        def progress(share: float) -> None:
            nonlocal told
            if self._stopping.is_set() or not tab.is_open:
                raise InterruptedError("nobody waits for the export")
            if share >= told + 0.01:
                self._tell(tab, {"progress": (told := share)})

        name, file, summary = await asyncio.to_thread(
            downloads.packed_export, export, message["format"], progress
        )
        warnings = summary.warnings + self._project.hidden_work
        return {"path": self._offer(name, file), "summary": summary.text, "warnings": warnings}

    async def _check_photos(self) -> None:
        """Mark the files that are no photos, before anyone opens them."""
        project = self._project

        def mark(problems: dict[int, str]) -> None:
            project.problems |= problems
            for tab in self._tabs:
                self._tell(
                    tab, {"changedRows": {index: views.row_view(project, index) for index in problems}}
                )

        for first in range(0, len(project.photos), _CHECKED_AT_ONCE):
            indices = range(first, min(first + _CHECKED_AT_ONCE, len(project.photos)))
            if problems := await asyncio.to_thread(project.header_problems, indices):
                await self._in_turn(mark, problems)

    async def _picture(self, request: web.Request) -> web.Response:
        index = self._index(int(request.match_info["index"]))
        body, kind = await self._in_turn(downloads.shown_picture, self._project, index)
        return web.Response(body=body, content_type=kind)

    async def _download(self, request: web.Request) -> web.StreamResponse:
        if request.match_info["key"] not in self._downloads:
            raise web.HTTPNotFound(text="This file has been downloaded already. Export it again.")
        name, file = self._downloads.pop(request.match_info["key"])
        disposition = f"attachment; filename*=UTF-8''{quote(name, safe='', errors='replace')}"
        response = web.StreamResponse(headers={"Content-Disposition": disposition})
        with file, suppress(ConnectionError):
            response.content_length = file.seek(0, io.SEEK_END)
            file.seek(0)
            await response.prepare(request)
            while piece := await asyncio.to_thread(file.read, _PIECE_BYTES):
                await response.write(piece)
        return response

    def _offer(self, name: str, file: IO[bytes]) -> str:
        key = secrets.token_hex(8)
        self._downloads[key] = name, file
        return f"downloads/{key}"

    def _index(self, value: Any) -> int:
        if not isinstance(value, int) or not 0 <= value < len(self._project.photos):
            raise ValueError(f"there is no photo at {value!r:.60}")
        return value

    def _tell(self, tab: Tab, news: Message) -> None:
        self._loop.call_soon_threadsafe(tab.outbox.put_nowait, news)

    async def _in_turn(self, work: Callable[..., T], *arguments: Any) -> T:
        return await self._loop.run_in_executor(self._worker, work, *arguments)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


async def _forward(outbox: asyncio.Queue[Message], socket: web.WebSocketResponse) -> None:
    with suppress(ConnectionError):
        while True:
            await socket.send_str(json.dumps(await outbox.get(), separators=(",", ":")))
