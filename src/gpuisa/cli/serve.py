import argparse
import socket

from werkzeug.serving import make_server

from gpuisa.cli.common import UsageError
from gpuisa.cli.site import add_targets_option, chosen_targets
from gpuisa.views.site.server import application


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: this machine only)")
    parser.add_argument("--port", type=int, default=8000, help="default 8000; 0 picks a free one")
    add_targets_option(parser)


def run(options: argparse.Namespace) -> int:
    if not 0 <= options.port < 1 << 16:
        raise UsageError(f"a port is a number from 0 to 65535, not {options.port}")
    app, is_ipv6 = application(chosen_targets(options), options.host), ":" in options.host
    # Bound here, so that a port in use is an error like any other.
    family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
    with socket.create_server((options.host, options.port), family=family) as listener:
        server = make_server(options.host, options.port, app, threaded=True, fd=listener.fileno())
        print(f"http://{f'[{options.host}]' if is_ipv6 else options.host}:{listener.getsockname()[1]}/", flush=True)
        server.serve_forever()
    return 0
