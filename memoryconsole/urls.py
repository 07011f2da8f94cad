from typing import Any

from django.urls import include, path

from memoryconsole.api.engram import routes as engram
from memoryconsole.api.routes import api, health
from memoryconsole.pages.frame import home
from memoryconsole.playground.consumer import PlaygroundConsumer
from memoryconsole.serving import metrics
from memoryconsole.serving.live import LiveConsumer

urlpatterns = [
    path("api/v1/", api.urls),
    path("engram/<str:key>/", engram.api.urls),
    path("healthz", health),
    path("metrics", metrics.show),
    path("", home, name="home"),
    path("", include("memoryconsole.pages.sign_in")),
    path("", include("memoryconsole.pages.access")),
    path("", include("memoryconsole.pages.audit.urls")),
    path("", include("memoryconsole.pages.connect")),
    path("", include("memoryconsole.pages.rollout")),
    path("", include("memoryconsole.playground.views")),
    path("", include("memoryconsole.pages.model")),
    path("", include("memoryconsole.pages.imports")),
]

websocket_urlpatterns: list[Any] = [
    path("ws/live/", LiveConsumer.as_asgi()),  # type: ignore[arg-type]
    path("ws/playground/", PlaygroundConsumer.as_asgi()),  # type: ignore[arg-type]
]
