"""A timed process: `probe.py RESULT.json COMMAND...`. Each is `matmul`, or the arguments of `parlai`."""

import json
import os
import resource
import shlex
import sys
import time
from pathlib import Path
from typing import Any

import torch

SIDE = 2048


def matmul() -> dict[str, Any]:
    """FLOP/s, at the best of several products. bf16 is left out where it is only emulated."""
    from parlai_kg.agents.settings import RunSettings

    rates = {}
    for dtype in {torch.float, RunSettings().dtype(cuda=False)}:
        matrix, times = torch.randn(SIDE, SIDE, dtype=dtype), []
        for _ in range(10):
            start = time.perf_counter()
            matrix @ matrix
            times.append(time.perf_counter() - start)
        rates["fp32" if dtype == torch.float else "bf16"] = 2 * SIDE**3 / min(times)
    return rates


def parlai(command: str) -> dict[str, Any]:
    """Note when each batch ends. From one end to the next is the whole path, the teacher's part included."""
    from parlai.core.script import superscript_main
    from parlai.core.torch_agent import TorchAgent

    noted: dict[str, Any] = {"batches": []}
    original = TorchAgent.batch_act

    def batch_act(agent: Any, observations: Any) -> Any:
        replies = original(agent, observations)
        if not noted["batches"]:
            noted["parameters"] = sum(each.numel() for each in agent.model.parameters())
            noted["precision"] = getattr(agent, "precision", "fp32")
        if agent.is_training == command.startswith("train_model"):
            turns = [each for each in observations if "text_vec" in each]
            ours = [each for each in turns if "kg_example" in each]
            noted["batches"].append(
                {
                    "end": time.time(),
                    "turns": len(turns),
                    "triples": sum(len(each["kg_example"].turn.triples) for each in ours),
                    "offered": sum(len(each["triples"]) for each in ours),
                    "ended_early": sum(reply.get("cut_off") is False for reply in replies),
                }
            )
        return replies

    TorchAgent.batch_act = batch_act
    superscript_main(shlex.split(command))
    TorchAgent.batch_act = original
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {**noted, "memory": peak * (1 if sys.platform == "darwin" else 1024)}


if __name__ == "__main__":
    result, *commands = sys.argv[1:]
    Path(result).write_text(json.dumps([matmul() if each == "matmul" else parlai(each) for each in commands]))
    os._exit(0)  # Tidying up would take a second.
