"""The dashboard's static files. They contain no user data, so they need no token."""

from pathlib import Path

from fastapi import APIRouter, Request, Response

from learnfit_api.routes.dependencies import ServiceDependency

router = APIRouter(include_in_schema=False)

_DASHBOARD_DIRECTORY = Path(__file__).parents[1] / "dashboard"
_MEDIA_TYPES = {".css": "text/css", ".html": "text/html", ".js": "text/javascript", ".svg": "image/svg+xml"}
# Keyed by URL path.
STATIC_FILES = {
    f"/dashboard/{file.name}": file for file in _DASHBOARD_DIRECTORY.iterdir() if file.suffix in _MEDIA_TYPES
}
STATIC_FILES["/"] = STATIC_FILES.pop("/dashboard/index.html")

_RESPONSE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def get_static_file(request: Request, service: ServiceDependency) -> Response:
    file = STATIC_FILES[request.scope["route"].path]
    content = file.read_bytes()
    if service.settings.token is not None:
        content = content.replace(b"<body>", b"<body data-needs-token>")
    return Response(content, media_type=_MEDIA_TYPES[file.suffix], headers=_RESPONSE_HEADERS)


for path in STATIC_FILES:
    router.add_api_route(path, get_static_file)
