"""The `hardpoint` command: arguments and presentation."""

import atexit
import gc
import io
import os
import sys


def main() -> None:
    # A command allocates a great deal, from its imports on, and frees next to nothing. Collecting
    # often, or once more on the way out, only costs time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # Otherwise pydantic reads the entry points of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    from .app import app

    try:
        app(prog_name="hardpoint")
    except Exception as fault:
        fault.add_note("This is a fault in Hardpoint, not in your input. Please report it.")
        raise
