"""Where the pieces of a sweep are evaluated: here, on this computer's cores, or on Dask."""

import gc
import os
import signal
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from threading import Thread
from typing import Any

import polars as pl

from systola.config import load_technology
from systola.errors import SystolaError, require_extra
from systola.model.search.running import KERNEL
from systola.outputs import digest_of
from systola.studies.sweep.evaluate import Study, evaluate, warm_up
from systola.studies.sweep.space import DESIGN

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
    study: Study,
    designs: int,
    nodes: Sequence[str],
    *,
    compiled: bool,
    workers: int | None,
    scheduler: str | None,
) -> Iterator[Runner]:
    """`nodes` are the technology tables that the designs use."""
    work = partial(_evaluate_piece, study, compiled)
    if compiled and scheduler is None and KERNEL.can_cache() and not KERNEL.is_cached():
        # The compiler keeps most of a gigabyte, so it gets a process that ends with it.
        with _cores(partial(_compile, study), 1) as compiler:
            list(compiler([pl.DataFrame()]))
    if scheduler is not None:
        with _cluster(partial(_if_alike, nodes, _fingerprint(nodes), work), scheduler) as runner:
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
        count, initializer=_serve, initargs=(os.getpid(), gc.get_threshold()), env=ONE_THREAD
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


def _serve(parent: int, gc_threshold: tuple[int, ...]) -> None:
    """Leave Ctrl-C to the parent, and end when it does, even if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(PARENT_POLL_S)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(*gc_threshold)
    Thread(target=watch, daemon=True).start()


@cache
def _package_digest() -> str:
    package = Path(__file__).parents[2]
    files = sorted(path for kind in ("*.py", "*.toml") for path in package.rglob(kind))
    return digest_of([path.read_bytes().splitlines() for path in files])


def _fingerprint(nodes: Sequence[str]) -> tuple[str, str]:
    return _package_digest(), digest_of([load_technology(node) for node in nodes])


def _if_alike(
    nodes: Sequence[str], expected: tuple[str, str], work: Work, piece: pl.DataFrame
) -> pl.DataFrame:
    """Every piece is checked, since a worker may join at any time."""
    code, tables = _fingerprint(nodes)
    if code != expected[0]:
        raise SystolaError("a worker has another systola; install this very one on every worker")
    if tables != expected[1]:
        raise SystolaError(
            "a worker has another technology table under the same path; give each the same file"
        )
    return work(piece)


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

    def run(pieces: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        submit = partial(client.submit, work, pure=False)
        with _cluster_faults(address, "the cluster failed"):
            yield from _in_order(submit, lambda: sum(client.nthreads().values()), pieces)

    with client:
        # Dask answers a call with its error at once, where it might retry a task without end.
        with _cluster_faults(address, "the scheduler cannot import this systola"):
            client.run_on_scheduler(_package_digest)
        with _cluster_faults(address, "no worker has joined"):
            client.wait_for_workers(1, timeout=FIRST_WORKER_S)
        with _cluster_faults(address, "a worker cannot import this systola"):
            client.run(_package_digest)
        yield run


@contextmanager
def _cluster_faults(address: str, cause: str) -> Iterator[None]:
    import distributed

    try:
        yield
    except SystolaError as error:
        raise SystolaError(f"--scheduler {address}: {error}") from None
    except (Exception, distributed.CancelledError) as error:  # Another machine may raise anything.
        raise SystolaError(
            f"--scheduler {address}: {cause} ({type(error).__name__}); the scheduler and every "
            "worker need this same systola. Then run again (a sweep with --out resumes)"
        ) from None
