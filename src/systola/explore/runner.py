"""Where the pieces of a sweep are evaluated: here, on this computer's cores, or on Dask."""

import os
import signal
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from threading import Thread
from typing import Any

import polars as pl

from systola.errors import SystolaError, require_extra
from systola.explore.evaluate import Study, evaluate, is_warm, warm_up
from systola.explore.space import DESIGN

Runner = Callable[[Iterable[pl.DataFrame]], Iterator[pl.DataFrame]]
"""Takes pieces of `Space.frame`, and yields each with its figures, in the same order."""
Work = Callable[[pl.DataFrame], pl.DataFrame]

IN_PROCESS_DESIGNS = 2048
"""Up to here one process is done about when others would have started."""
PIECES_PER_WORKER = 4
CONNECT_S = 10
FIRST_WORKER_S = 120
PARENT_POLL_S = 0.2
ONE_THREAD = dict.fromkeys(
    ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
)


@contextmanager
def open_runner(
    study: Study, designs: int, *, compiled: bool, workers: int | None, scheduler: str | None
) -> Iterator[Runner]:
    work = partial(_evaluate_piece, study, compiled)
    if compiled and scheduler is None and not is_warm():
        # The compiler keeps most of a gigabyte, so it gets a process that ends with it.
        with _cores(partial(_compile, study), 1) as compiler:
            list(compiler([pl.DataFrame()]))
    if scheduler is not None:
        with _cluster(work, scheduler) as runner:
            yield runner
    elif workers == 1 or (workers is None and designs <= IN_PROCESS_DESIGNS):
        yield lambda pieces: map(work, pieces)
    else:
        with _cores(work, workers) as runner:
            yield runner


def _compile(study: Study, nothing: pl.DataFrame) -> pl.DataFrame:
    warm_up(study)
    return nothing


def _evaluate_piece(study: Study, compiled: bool, piece: pl.DataFrame) -> pl.DataFrame:
    return piece.hstack(evaluate(study, piece.drop(DESIGN).to_dicts(), compiled=compiled))


def _in_order(
    submit: Callable[[pl.DataFrame], Any],
    workers: Callable[[], int],
    pieces: Iterable[pl.DataFrame],
) -> Iterator[pl.DataFrame]:
    """Keep a few pieces in flight for each worker, so that memory does not grow with the sweep."""
    in_flight: deque[Any] = deque()
    for piece in pieces:
        in_flight.append(submit(piece))
        if len(in_flight) >= PIECES_PER_WORKER * workers():
            yield in_flight.popleft().result()
    while in_flight:
        yield in_flight.popleft().result()


@contextmanager
def _cores(work: Work, workers: int | None) -> Iterator[Runner]:
    import loky

    cores = loky.cpu_count()
    count = min(workers or cores, cores)
    pool = loky.ProcessPoolExecutor(
        count, initializer=_serve, initargs=(os.getpid(),), env=ONE_THREAD
    )
    try:
        yield partial(_in_order, partial(pool.submit, work), lambda: count)
    except loky.BrokenProcessPool:
        raise SystolaError(
            "a worker process was killed, perhaps for lack of memory; run again with fewer "
            "--workers (a sweep with --out resumes)"
        ) from None
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise
    finally:
        pool.shutdown()


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end when it does, even if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(PARENT_POLL_S)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(work: Work, address: str) -> Iterator[Runner]:
    """Dask itself gives the pieces of a lost worker to another."""
    require_extra("cluster", "distributed")
    import distributed

    connect: Any = distributed.Client
    try:
        client = connect(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError):
        raise SystolaError(
            f"--scheduler {address}: no Dask scheduler answers; start one with `dask scheduler`, "
            "and give its address as tcp://HOST:PORT"
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=FIRST_WORKER_S)
            yield partial(
                _in_order,
                partial(client.submit, work, pure=False),
                lambda: sum(client.nthreads().values()),
            )
        except (OSError, distributed.CancelledError, distributed.KilledWorker) as error:
            raise SystolaError(
                f"--scheduler {address}: the cluster failed ({type(error).__name__}); check that "
                "it has workers with this systola, and run again (a sweep with --out resumes)"
            ) from None
