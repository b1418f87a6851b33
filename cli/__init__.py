"""The `hardpoint` command: arguments and presentation."""

import atexit
import gc


def main() -> None:
    # A command allocates a great deal, from its imports on, and frees next to nothing. Collecting
    # often, or once more on the way out, only costs time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from .app import app

    app(prog_name="hardpoint")
