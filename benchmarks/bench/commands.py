"""Running a command in a process of its own, and what it cost."""

import json
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from parlai_kg.errors import KgError

HERE = Path(__file__).parent
REPLY_TOKENS = 20
WARM_UP = 1
"""Batches that are not timed, since they load libraries and make the optimiser's state."""


class Finished(NamedTuple):
    began: float
    seconds: float
    memory: int
    """Peak resident bytes."""
    prompts: list[float]
    """Seconds until each time that a chat waited for its user."""


class Speed(NamedTuple):
    rate: float
    """Turns a second, over all the timed batches."""
    memory: int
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
    _trained: dict[str, Speed] = field(default_factory=dict)

    def run(self, command: str, stdin: str = "", environment: Mapping[str, str] = {}) -> Finished:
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
            raise KgError(f"`{command}` failed:\n{last}")
        memory = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Finished(began, time.time() - began, memory, prompts)

    def _probe(self, command: str) -> tuple[Finished, dict[str, Any]]:
        result = self.folder / "result.json"
        finished = self.run(f"python {quoted(HERE / 'probe.py')} {quoted(result)} {command}")
        shown = command.replace(f"{self.folder}/", "")
        print(f"  {finished.seconds:3.0f} s  {shown}", file=sys.stderr)
        return finished, json.loads(result.read_bytes())

    @cached_property
    def matmul(self) -> dict[str, float]:
        """FLOP/s by precision."""
        return self._probe("matmul")[1]

    def model_file(self, name: str) -> str:
        return quoted(self.folder / "models" / name)

    def train(self, name: str, flags: str, batch: int, steps: int) -> Speed:
        """Memory is the whole command's, with saving the model and reading it back."""
        batch, steps = self._size(batch, steps)
        if name not in self._trained:
            self._trained[name] = self._speed(
                f"train_model {flags} -mf {self.model_file(name)} -bs {batch} "
                f"-tstep {steps} -veps -1 -vme 1 --short-final-eval true --skip-generation true --seed 1"
            )
        return self._trained[name]

    def decode(self, name: str, flags: str, batch: int, steps: int) -> Speed:
        """Each turn is also scored against its label, which is the pass that updates CNTF's memory."""
        batch, steps = self._size(batch, steps)
        return self._speed(
            f"eval_model -mf {self.model_file(name)} {flags} -bs {batch} -ne {batch * steps} "
            f"--skip-generation false --inference beam --beam-size 4 --beam-min-length {REPLY_TOKENS}"
        )

    def _size(self, batch: int, timed: int) -> tuple[int, int]:
        return (min(batch, 2), WARM_UP + 1) if self.tiny else (batch, WARM_UP + timed)

    def _speed(self, command: str) -> Speed:
        finished, noted = self._probe(f"{command} --kg-metrics none")
        batches = noted["batches"]
        total = {name: sum(batch[name] for batch in batches[WARM_UP:]) for name in batches[0]}
        if total["ended_early"] or total["triples"] != total["offered"]:
            raise KgError(f"`{command}` dropped triples, or ended a reply before {REPLY_TOKENS} tokens.")
        ready = batches[WARM_UP - 1]["end"]
        rate, triples = total["turns"] / (batches[-1]["end"] - ready), total["triples"] / total["turns"]
        return Speed(rate, finished.memory, ready - finished.began, triples, noted["parameters"], noted["precision"])


def quoted(path: Path) -> str:
    return shlex.quote(str(path))
