"""The site as a web application, with each page made when it is asked for."""

import mimetypes
import threading
from collections.abc import Sequence

import flask
from werkzeug.wrappers import Response

import gpuisa
from gpuisa.views.site import playground
from gpuisa.views.site.pages import Site

MOST_BYTES = 4096
"""For the query of an address, and for the body of a request."""
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'; form-action 'self'"


def _playground(site: Site) -> str:
    query = flask.request.args
    try:
        target = gpuisa.target(query.get("target", site.targets[0])).name
    except gpuisa.TargetError as error:
        flask.abort(404, str(error))
    if target not in site.targets:
        flask.abort(404, f"{target} is not served here")
    manual, text, words = site.manual(target), query.get("text", "").strip(), query.get("hex", "").strip()
    shown, problem = None, ""
    try:
        shown = playground.show(manual, text or words, is_hex=not text) if text or words else None
    except gpuisa.Error as error:
        problem = error.message if isinstance(error, gpuisa.AsmError) else str(error)
    if shown:
        text, words = (
            text or (shown.instruction.source if shown.instruction else ""),
            shown.data.hex(" ") if text else words,
        )
    return site.render("playground", "playground", manual=manual, text=text, words=words, shown=shown, problem=problem)


def application(targets: Sequence[str], host: str = _LOOPBACK[0]) -> flask.Flask:
    app, site = flask.Flask(__name__, static_folder=None), Site(targets, has_playground=True)
    lock = threading.Lock()  # the tables fill their caches as they are used
    if host in _LOOPBACK:
        # Otherwise a page elsewhere could reach this server under a name of its own.
        app.config["TRUSTED_HOSTS"] = ["127.0.0.1", "localhost", "[::1]"]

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

    @app.get("/playground")
    def play() -> str:
        with lock:
            return _playground(site)

    @app.get("/")
    @app.get("/<path:path>")
    def page(path: str = "") -> Response:
        path += "index.html" * (not path or path.endswith("/"))
        folder = path.partition("/")[0]
        with lock:
            make = site.pages(folder if folder in targets else None).get(path) or flask.abort(404)
            return Response(make(), mimetype=mimetypes.guess_type(path)[0])

    return app
