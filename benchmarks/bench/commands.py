"""Running a command in a process of its own, and what it cost."""

import json
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from parlai_kg.errors import KgError

HERE = Path(__file__).parent
REPLY_TOKENS = 20
WARM_UP = 3
"""Batches that are not timed, since they load libraries, compile kernels and grow the heap."""


class Finished(NamedTuple):
    began: float
    seconds: float
    prompts: list[float]
    """Seconds until each time that a chat waited for its user."""


class Speed(NamedTuple):
    rate: float
    """Turns a second, over all the timed batches."""
    memory: int
    """Peak resident bytes."""
    start: float
    """Seconds until the first batch was done."""
    triples: float
    """A turn."""
    parameters: int
    precision: str


@dataclass
class Bench:
    folder: Path
    threads: int
    tiny: bool

    def run(self, command: str, stdin: str = "", environment: Mapping[str, str] = {}, title: str = "") -> Finished:
        """The program is one of this Python environment's."""
        program, *arguments = shlex.split(command)
        limits = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "LOKY_MAX_CPU_COUNT")
        variables = {
            **os.environ,
            **dict.fromkeys(limits, str(self.threads)),
            "PYTHONPATH": str(HERE.parents[1] / "tests"),
            "CUDA_VISIBLE_DEVICES": "",
            **environment,
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        began, output, prompts = time.time(), b"", []
        with subprocess.Popen([Path(sys.executable).with_name(program), *arguments], env=variables, **pipes) as process:
            process.stdin.write(stdin.encode())
            process.stdin.close()
            while chunk := process.stdout.read1():
                output += chunk
                prompts += [time.time() - began] * chunk.count(b"Enter Your Message")
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            last = "\n".join(output.decode(errors="replace").splitlines()[-15:])
            raise KgError(f"`{title or command}` failed:\n{last}")
        seconds, shown = time.time() - began, (title or command).replace(f"{self.folder}/", "")
        print(f"{seconds:4.0f} s, {usage.ru_utime + usage.ru_stime:3.0f} of CPU: {shown}", file=sys.stderr)
        return Finished(began, seconds, prompts)

    def _probe(self, *commands: str) -> tuple[float, list[dict[str, Any]]]:
        result = self.folder / "result.json"
        program = shlex.join(["python", str(HERE / "probe.py"), str(result), *commands])
        return self.run(program, title="; ".join(commands)).began, json.loads(result.read_bytes())

    @cached_property
    def matmul(self) -> dict[str, float]:
        """FLOP/s by precision."""
        return self._probe("matmul")[1][0]

    def model_file(self, name: str) -> str:
        return quoted(self.folder / "models" / name)

    def training(self, name: str, flags: str, batch: int, steps: int) -> str:
        """A command for `speeds`. It ends as any run does, by saving the model and reading it back."""
        batch, steps = self._size(batch, steps)
        return (
            f"train_model {flags} -mf {self.model_file(name)} -bs {batch} -tstep {steps} --seed 1 --kg-metrics none "
            "-veps -1 -sval false -vme 1 --short-final-eval true --skip-generation true"
        )

    def decoding(self, name: str, flags: str, batch: int, steps: int) -> str:
        """A command for `speeds`. It also scores each turn's label, which is the pass that updates CNTF's memory."""
        batch, steps = self._size(batch, steps)
        return (
            f"eval_model -mf {self.model_file(name)} {flags} -bs {batch} -ne {batch * steps} --kg-metrics none "
            f"--skip-generation false --inference beam --beam-size 4 --beam-min-length {REPLY_TOKENS}"
        )

    def _size(self, batch: int, timed: int) -> tuple[int, int]:
        return (min(batch, 2), WARM_UP + 1) if self.tiny else (batch, WARM_UP + timed)

    def speeds(self, *commands: str) -> list[Speed]:
        """They share one process, to spare its start-up, so only the first one's memory and start are its own."""
        began, results = self._probe(*commands)
        return [_speed(began, **noted) for noted in results]


def _speed(began: float, batches: list[dict[str, float]], **noted: Any) -> Speed:
    total = {name: sum(batch[name] for batch in batches[WARM_UP:]) for name in batches[0]}
    if total["ended_early"] or total["triples"] != total["offered"]:
        raise KgError(f"the model dropped triples, or ended a reply before {REPLY_TOKENS} tokens.")
    rate = total["turns"] / (batches[-1]["end"] - batches[WARM_UP - 1]["end"])
    return Speed(rate, start=batches[0]["end"] - began, triples=total["triples"] / total["turns"], **noted)


def quoted(path: Path) -> str:
    return shlex.quote(str(path))
