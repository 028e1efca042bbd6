"""The helper's program. It imports nothing of gpuisa's, and its argument is the folder that has the demangler."""

import sys

_SECONDS, _MEMORY = 1, 256 << 20

if sys.platform == "linux":
    import resource
    import time

    def _set_limits() -> None:
        """By processor time, so that a busy machine changes no result."""
        deadline = round(time.process_time()) + _SECONDS
        resource.setrlimit(resource.RLIMIT_CPU, (deadline, resource.getrlimit(resource.RLIMIT_CPU)[1]))
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    def _end_limits() -> None:
        """Waiting for a name takes no processor time."""

else:
    import faulthandler

    def _set_limits() -> None:
        """This watchdog is a thread in C, so it works while the demangler holds the interpreter."""
        faulthandler.dump_traceback_later(_SECONDS, exit=True)

    def _end_limits() -> None:
        faulthandler.cancel_dump_traceback_later()


def main() -> None:
    sys.path.append(sys.argv[1])
    import pycxxfilt

    for line in sys.stdin.buffer:
        name = line.decode().rstrip("\r\n")
        _set_limits()
        try:
            text = pycxxfilt.demangle(name) or name
        except ValueError:
            text = name
        _end_limits()
        sys.stdout.buffer.write(text.encode() + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
