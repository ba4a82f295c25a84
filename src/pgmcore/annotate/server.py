"""The web server: on this machine only, and only for the holder of the address that it prints."""

import secrets
import socket
import threading
import webbrowser
from importlib import resources

try:
    from aiohttp import web
    from aiohttp.typedefs import Handler
except ImportError:
    raise ImportError("`pgmcore annotate` needs pgmcore's 'annotate' extra (aiohttp)") from None

from pgmcore.annotate.api import Api
from pgmcore.annotate.project import Project
from pgmcore.jobs.runner import PHOTO_ERRORS

HOST = "127.0.0.1"
_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def serve(project: Project, port: int, *, open_browser: bool) -> None:
    """Print the page's address and serve it until interrupted. Port 0 takes a free one."""
    listener = socket.create_server((HOST, port))
    port = listener.getsockname()[1]
    token, ticket = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
    app = create_app(project, port, token, ticket if open_browser else None)
    print(f"Open http://{HOST}:{port}/{token}/")
    print(f"Your work is saved in {project.file.path} as you draw. Ctrl-C stops the server.", flush=True)
    if open_browser:
        threading.Thread(target=webbrowser.open, args=[f"http://{HOST}:{port}/{ticket}"], daemon=True).start()
    web.run_app(app, sock=listener, print=None, access_log=None, shutdown_timeout=1)


def create_app(project: Project, port: int, token: str, ticket: str | None = None) -> web.Application:
    """Every path starts with `token`. A `ticket` leads there once, since `ps` shows a browser's arguments."""
    hosts = {f"{name}:{port}".removesuffix(":80") for name in (HOST, "localhost")}
    tickets = [ticket] if ticket else []

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host")
        if host not in hosts or request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise web.HTTPForbidden(text="This request came from another site.")
        given = request.raw_path.removeprefix("/").partition("/")[0].encode(errors="replace")
        if tickets and secrets.compare_digest(given, tickets[0].encode()):
            tickets.clear()
            raise web.HTTPFound(f"/{token}/")
        if not secrets.compare_digest(given, token.encode()):
            raise web.HTTPForbidden(text="Open the address that `pgmcore annotate` printed.")
        if request.path == f"/{token}":
            raise web.HTTPFound(f"/{token}/")
        try:
            return await handler(request)
        except PHOTO_ERRORS as error:
            return web.Response(status=400, text=str(error).encode(errors="replace").decode())

    async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)

    app = web.Application(middlewares=[guard])
    app.on_response_prepare.append(add_headers)
    api = Api(project)
    app.cleanup_ctx.append(api.lifetime)
    app.add_routes(api.routes(f"/{token}/api"))
    for file in (resources.files("pgmcore.annotate") / "page").iterdir():
        if kind := _MEDIA_TYPES.get(file.name.rpartition(".")[2]):
            app.router.add_get(
                f"/{token}/{file.name.removesuffix('index.html')}", _constant(file.read_bytes(), kind)
            )
    return app


def _constant(body: bytes, kind: str) -> Handler:
    async def handler(request: web.Request) -> web.Response:
        return web.Response(body=body, content_type=kind, charset="utf-8")

    return handler
