"""The requests that the page makes. Prompts are saved on the event loop; masks are cut on another thread."""

import asyncio
import io
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any, TypeVar

from aiohttp import web

from pgmcore.annotate.cutter import Cutter
from pgmcore.annotate.export import export_coco, export_picture, shown_picture
from pgmcore.annotate.project import Project, failure, key_of, lowest_score
from pgmcore.annotate.prompts import Subject, edited
from pgmcore.formats.dataset import Entry, number
from pgmcore.formats.reading import DEFAULT_CLASS
from pgmcore.jobs.masks.cutting import PHOTO_ERRORS
from pgmcore.jobs.masks.photos import photo_problem

T = TypeVar("T")

# Photos listed on each side of the open one.
_NEARBY = 100


class Api:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._engine = ThreadPoolExecutor(1, "engine")
        self._cutter = lru_cache(maxsize=2)(lambda index: project.open(project.photos[index]))

    def routes(self, prefix: str) -> list[web.RouteDef]:
        photo = prefix + r"/photos/{index:\d{1,9}}"
        return [
            web.get(f"{prefix}/start", self._start),
            web.get(f"{prefix}/coco", self._coco),
            web.get(photo, self._state),
            web.get(f"{photo}/picture", self._picture),
            web.get(photo + "/{kind:cutout|mask}", self._export),
            web.post(f"{photo}/preview", self._preview),
            web.post(f"{photo}/edit", self._edit),
            web.post(photo + "/{step:undo|redo}", self._step),
        ]

    async def _start(self, request: web.Request) -> web.Response:
        project = self._project
        last = (
            index for index, entry in enumerate(project.photos) if entry.name == project.prompts.last_photo
        )
        names = [str(category.get("name")) for category in project.dataset.categories.values()]
        return web.json_response({"index": next(last, 0), "count": len(project.photos), "names": names})

    async def _state(self, request: web.Request) -> web.Response:
        index, entry = self._photo(request)
        subjects = self._project.subjects(entry)
        history = self._project.prompts.histories[entry.name]
        state: dict[str, Any] = {
            "index": index,
            "name": entry.name,
            "nearby": self._nearby(index),
            "canUndo": bool(history.done),
            "canRedo": bool(history.undone),
        }
        try:
            size, shapes = await self._with_cutter(
                index, lambda cutter: (cutter.photo.size, cutter.shapes(list(subjects.values())))
            )
        except PHOTO_ERRORS as error:
            problem = photo_problem(error, entry, self._project.folder.root)
            return web.json_response(state | {"problem": problem, "objects": []})
        notes = {key_of(box): failure(box) for box in entry.boxes}
        objects = [
            {"key": key, "name": subject.name, "box": subject.box}
            | {
                "strokes": list(map(vars, subject.strokes)),
                "note": None if subject.prompts else notes.get(key),
            }
            | shape
            for (key, subject), shape in zip(subjects.items(), shapes, strict=True)
        ]
        return web.json_response(state | {"size": size, "objects": objects})

    async def _picture(self, request: web.Request) -> web.Response:
        body, kind = await self._with_cutter(
            self._photo(request)[0], lambda cutter: shown_picture(cutter.photo)
        )
        return web.Response(body=body, content_type=kind)

    async def _preview(self, request: web.Request) -> web.Response:
        index, entry = self._photo(request)
        edit = await _edit_in(request)
        subject = edited(self._subject(entry, edit["object"]), edit)
        step = min(max(1, int(number(edit.get("step", 1)))), 64)
        return web.json_response(await self._with_cutter(index, lambda cutter: cutter.preview(subject, step)))

    async def _edit(self, request: web.Request) -> web.Response:
        _, entry = self._photo(request)
        edit = await _edit_in(request)
        self._project.prompts.edit(entry.name, edit["object"], self._subject(entry, edit["object"]), edit)
        return await self._state(request)

    async def _step(self, request: web.Request) -> web.Response:
        prompts = self._project.prompts
        (prompts.undo if request.match_info["step"] == "undo" else prompts.redo)(self._photo(request)[1].name)
        return await self._state(request)

    async def _export(self, request: web.Request) -> web.Response:
        index, entry = self._photo(request)
        subject, kind = self._subject(entry, request.query.get("object", "")), request.match_info["kind"]
        body = await self._with_cutter(index, lambda cutter: export_picture(cutter, subject, kind))
        return web.Response(body=body, content_type="image/png")

    async def _coco(self, request: web.Request) -> web.Response:
        subjects = [self._project.subjects(entry) for entry in self._project.dataset.entries]
        file = io.StringIO()
        # On a thread of its own, so that drawing can go on meanwhile.
        await asyncio.to_thread(export_coco, file, self._project, subjects)
        return web.Response(text=file.getvalue(), content_type="application/json")

    def _photo(self, request: web.Request) -> tuple[int, Entry]:
        index = int(request.match_info["index"])
        if index >= len(self._project.photos):
            raise web.HTTPNotFound(text=f"there is no photo number {index + 1}")
        return index, self._project.photos[index]

    def _subject(self, entry: Entry, key: str) -> Subject:
        return self._project.subjects(entry).get(key, Subject(DEFAULT_CLASS))

    def _nearby(self, index: int) -> list[dict[str, Any]]:
        first, histories = max(0, index - _NEARBY), self._project.prompts.histories
        return [
            {"index": place, "name": entry.name, "score": lowest_score(entry)}
            | {"edited": bool(histories[entry.name].done)}
            for place, entry in enumerate(self._project.photos[first : index + _NEARBY + 1], first)
        ]

    async def _with_cutter(self, index: int, work: Callable[[Cutter], T]) -> T:
        return await asyncio.wrap_future(self._engine.submit(lambda: work(self._cutter(index))))


async def _edit_in(request: web.Request) -> dict[str, Any]:
    edit = await request.json()
    if not isinstance(edit, dict) or not isinstance(edit.get("object"), str):
        raise ValueError('expected a JSON object with the key of an "object"')
    return edit
