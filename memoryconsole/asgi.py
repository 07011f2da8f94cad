import asyncio
import os
from typing import Any

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "memoryconsole.settings")
pages = get_asgi_application()

from channels.auth import AuthMiddlewareStack  # noqa: E402
from channels.routing import URLRouter  # noqa: E402

from memoryconsole.api import direct, mcp, proxy  # noqa: E402
from memoryconsole.serving import admission, sockets  # noqa: E402
from memoryconsole.urls import websocket_urlpatterns  # noqa: E402

websockets = sockets.same_origin(AuthMiddlewareStack(sockets.signed_in(URLRouter(websocket_urlpatterns))))
_page_threads = asyncio.Semaphore(16)  # Each holds a database connection, and the turns need some too.


async def application(scope: Any, receive: Any, send: Any) -> None:
    if scope["type"] == "websocket":
        await websockets(scope, receive, send)
    else:
        await admission.admit(_route, scope, receive, send)


async def _route(scope: Any, receive: Any, send: Any) -> None:
    interface = admission.interface_of(scope["path"])
    if interface in ("api", "engram", "probes"):
        await direct.application(scope, receive, send)
    elif interface == "proxy":
        await proxy.application(scope, receive, send)
    elif scope["path"] in ("/mcp", "/mcp/"):
        await mcp.application(scope, receive, send)
    else:
        async with _page_threads:
            await pages(scope, receive, send)
