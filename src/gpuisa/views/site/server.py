"""The site as a web application, with each page made when it is asked for."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote

import flask
from werkzeug.wrappers import Response

import gpuisa
from gpuisa.views.site.pages import SERVED_PLAYGROUND, Page, Website

MOST_BYTES = 4096
"""For the query of an address, and for the body of a request."""
_SEND_AFTER = ("<main", "<h2", "</dl>")
# Not the system's table, which on Windows may call a script plain text.
_CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'; form-action 'self'"


def _in_parts(page: Page) -> Iterator[str]:
    """A page with many variants takes a while, so what comes before each heading is sent without waiting."""
    waiting: list[str] = []
    for piece in page:
        waiting.append(piece)
        if any(mark in piece for mark in _SEND_AFTER):
            yield "".join(waiting)
            waiting.clear()
    yield "".join(waiting)


def _host_name(header: str) -> str:
    """Without its port, and without the brackets of an IPv6 address."""
    return re.sub(r":\d*$", "", header).strip("[]").lower()


def application(targets: Sequence[str], host: str = _LOOPBACK[0]) -> flask.Flask:
    app, site = flask.Flask(__name__, static_folder=None), Website(targets, SERVED_PLAYGROUND)

    @app.before_request
    def check_host() -> None:
        # Otherwise a page elsewhere could reach this server under a name of its own.
        # Flask's TRUSTED_HOSTS would do, but some versions cut an IPv6 address at its first colon.
        if host in _LOOPBACK and _host_name(flask.request.host) not in _LOOPBACK:
            flask.abort(400, "This server answers only to the names of this machine.")

    @app.before_request
    def limit_size() -> None:
        if len(flask.request.query_string) > MOST_BYTES:
            flask.abort(414, f"A query may have {MOST_BYTES} bytes.")
        if (flask.request.content_length or 0) > MOST_BYTES:
            flask.abort(413)

    @app.after_request
    def restrict(response: Response) -> Response:
        response.headers.update({"Content-Security-Policy": _POLICY, "X-Content-Type-Options": "nosniff"})
        return response

    @app.get(f"/{SERVED_PLAYGROUND}")
    def play() -> str:
        try:
            return "".join(site.playground(flask.request.args))
        except gpuisa.TargetError as error:
            flask.abort(404, str(error))

    @app.get("/")
    @app.get("/<path:path>")
    def page(path: str = "") -> Response:
        if not path or path.endswith("/"):
            path += "index.html"
        target, _, rest = path.partition("/")
        if (home := site.home_of(target)) and (home != target or not rest):
            query = flask.request.query_string.decode(errors="replace")
            return flask.redirect(f"/{home}/{quote(rest)}?{query}".removesuffix("?"))
        found = site.page(path) or flask.abort(404)
        return Response(_in_parts(found), mimetype=_CONTENT_TYPES[posixpath.splitext(path)[1]])

    return app
