"""A check of Host and Origin.

CORS only hides the answer from a foreign page. This refuses the request, and a rebound DNS name too.
"""

from starlette.datastructures import Headers
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose


def guarded(app: ASGIApp) -> ASGIApp:
    async def same_origin(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            headers = Headers(scope=scope)
            if headers.get("origin") not in (None, f"http://{headers['host']}"):
                http = scope["type"] == "http"
                refusal = PlainTextResponse("Foreign origin", 403) if http else WebSocketClose(1008)
                return await refusal(scope, receive, send)
        return await app(scope, receive, send)

    return TrustedHostMiddleware(same_origin, ["127.0.0.1", "localhost"], www_redirect=False)
