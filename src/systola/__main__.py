"""The entry of the `systola` command, and of `python -m systola`."""

import gc
import os

INTERRUPTED = 130
NEW_OBJECTS_A_COLLECTION = 200_000
"""Python's own 700 would have it search all that is imported for garbage, again and again."""


def main() -> int:
    """Ctrl-C is quiet while the command loads, too."""
    gc.set_threshold(NEW_OBJECTS_A_COLLECTION)
    # Idle BLAS threads otherwise spin for longer than most commands take.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    # Pydantic would otherwise read every installed package's metadata, in search of plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # Polars would otherwise keep what it has freed, which after a large sweep is 200 MB.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:0,muzzy_decay_ms:0")
    try:
        from systola import cli

        return cli.main()
    except KeyboardInterrupt:
        return INTERRUPTED
    finally:
        gc.freeze()  # which spares the exit a last search


if __name__ == "__main__":
    raise SystemExit(main())
