"""Starting the ranks of a run, or joining those that torchrun started."""

import multiprocessing
import os
import signal
import socket
import tempfile
import threading
import traceback
from collections.abc import Callable
from datetime import timedelta
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

from parlai_kg.distributed import gather, local_rank
from parlai_kg.errors import KgError

PATIENCE = timedelta(hours=6)
"""How long ranks wait for a live one, which may be building a large corpus's triples."""


def launch[T](work: Callable[[], T], count: int | None, gpus: int, preload: list[str]) -> T:
    """Run `work` on `count` ranks, by default one for each GPU or else two. It is pickled, and so is its result."""
    if dist.is_torchelastic_launched():
        _check(int(os.environ["LOCAL_WORLD_SIZE"]), gpus, "--nproc-per-node")
        return _as_member(work, gpus)
    count = (gpus or 2) if count is None else count
    _check(count, gpus, "--distributed-world-size")
    # A fork server imports `preload` once for all ranks, but CUDA must never be forked.
    context: Any = multiprocessing.get_context("spawn" if gpus else "forkserver")
    context.set_forkserver_preload(preload)
    threads = max(torch.get_num_threads() // (1 if "OMP_NUM_THREADS" in os.environ else count), 1)
    processes: dict[Connection, Any] = {}
    with tempfile.TemporaryDirectory(prefix="parlai-kg-") as folder:
        try:
            for rank in range(count):
                places = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": count, "LOCAL_WORLD_SIZE": count}
                environment = {**os.environ, **{name: str(value) for name, value in places.items()}}
                reader, writer = context.Pipe(duplex=False)
                process = context.Process(target=_as_child, args=(work, gpus, threads, environment, folder, writer))
                process.start()
                writer.close()
                processes[reader] = process
            return _outcome(processes)
        finally:
            for process in processes.values():
                process.kill()
                process.join()


def _check(count: int, gpus: int, flag: str) -> None:
    most, reason = (gpus, "one for each GPU") if gpus else (2 * (os.cpu_count() or 1), "two for each core")
    if not 1 <= count <= most:
        raise KgError(f"{flag} must be from 1 to {most} here, {reason}, not {count}.")


def _outcome(processes: dict[Connection, Any]) -> Any:
    """The first rank's result, or at once the first failure of any."""
    readers, results = list(processes), {}
    while waiting := [reader for reader in readers if reader not in results]:
        ready = wait(waiting)
        for reader in filter(ready.__contains__, waiting):
            try:
                results[reader] = reader.recv()
            except EOFError:
                processes[reader].join()
                raise KgError(_obituary(readers.index(reader), processes[reader].exitcode)) from None
        for result in results.values():
            if isinstance(result, Exception):
                raise result
    for process in processes.values():
        process.join(10)  # For its logs to be flushed.
    return results[readers[0]]


def _obituary(rank: int, code: int) -> str:
    how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"ended with status {code}"
    why = ", perhaps for lack of memory" * (code == -signal.SIGKILL)
    return f"Rank {rank} {how}{why}, so the run was stopped. The same command goes on from the last checkpoint."


def _as_child(
    work: Callable[[], Any], gpus: int, threads: int, environment: dict[str, str], folder: str, parent: Connection
) -> None:
    os.environ.clear()  # A fork server's is that of its first launch.
    os.environ.update(environment)
    torch.set_num_threads(threads)
    watcher = threading.Thread(target=_end_with_parent, daemon=True)
    watcher.start()
    try:
        parent.send(_as_member(work, gpus, dist.FileStore(str(Path(folder, "ranks")), int(environment["WORLD_SIZE"]))))
    except KeyboardInterrupt:
        pass
    except Exception as error:
        failure = RuntimeError(f"Rank {environment['RANK']} failed:\n{traceback.format_exc()}")
        parent.send(error if isinstance(error, KgError) else failure)
        watcher.join()  # Leaving would make the other ranks fail too, and hide the cause.


def _end_with_parent() -> None:
    parent: Any = multiprocessing.parent_process()
    parent.join()
    os._exit(1)


def _as_member[T](work: Callable[[], T], gpus: int, store: dist.Store | None = None) -> T:
    """Without a `store`, ranks meet where torchrun says."""
    if os.environ["LOCAL_WORLD_SIZE"] == os.environ["WORLD_SIZE"]:
        for library in ("GLOO", "NCCL"):
            os.environ.setdefault(f"{library}_SOCKET_IFNAME", socket.if_indextoname(1))  # Loopback.
    if gpus:
        torch.cuda.set_device(local_rank())
    dist.init_process_group(
        "cpu:gloo,cuda:nccl" if gpus else "gloo",  # Python objects then travel without waiting for a GPU.
        store=store,
        rank=int(os.environ["RANK"]),
        world_size=int(os.environ["WORLD_SIZE"]),
        timeout=PATIENCE,
    )
    result = work()
    gather(None)  # No rank leaves while another still talks to it.
    dist.destroy_process_group()
    return result
