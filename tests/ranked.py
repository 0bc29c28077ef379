"""Agents and work for the ranks of a test, which import them by name."""

import os
import signal
from pathlib import Path

import torch

from parlai_kg import distributed
from parlai_kg.agents.cntf.cntf import CntfAgent
from parlai_kg.agents.dual_wgan.dual_wgan import DualWganAgent
from parlai_kg.errors import KgError
from parlai_kg.triples import corpus


class Recording:
    """Leaves what its rank read, drew and saved beside the model file."""

    def note(self, name, line):
        with Path(f"{self.opt['model_file']}.{name}{distributed.rank()}").open("a") as file:
            file.write(f"{line}\n")  # Only the first rank can print.

    def new_model(self):
        pack = corpus._pack_all
        corpus._pack_all = lambda builder, task: self.note("built", len(task)) or pack(builder, task)
        return super().new_model()

    def learn(self, turns, labels):
        self.note("drew", hash(tuple(torch.get_rng_state().tolist())))
        for label in labels:
            self.note("read", self.tokenizer.backend.decode(label))
        return super().learn(turns, labels)

    def batch_act(self, observations):
        replies = super().batch_act(observations)
        if self.is_training:
            torch.save(self.model.state_dict(), f"{self.opt['model_file']}.weights{distributed.rank()}")
        return replies

    def save(self, path=None):
        self.note("saved", path)
        super().save(path)


class Cntf(Recording, CntfAgent):
    pass


class DualWgan(Recording, DualWganAgent):
    pass


class Killed(CntfAgent):
    def learn(self, turns, labels):
        if distributed.rank() == 1 and self._number_training_updates:
            os.kill(os.getpid(), signal.SIGKILL)
        return super().learn(turns, labels)


class Mistaken(CntfAgent):
    def learn(self, turns, labels):
        if distributed.rank() == 1:
            raise KgError("Only one rank knows.")
        return super().learn(turns, labels)


def gradients():
    """Rank 0 has one row, and rank 1 has three."""
    both, second_only, neither = parameters = [torch.ones(2, requires_grad=True) for _ in range(3)]
    (8 * both + 4 * second_only if distributed.rank() else 4 * both).sum().backward()
    distributed.average_gradients(parameters, weight=3 if distributed.rank() else 1)
    return distributed.gather((both.grad.tolist(), second_only.grad.tolist(), neither.grad))


def surroundings():
    """Threads, and the addresses that this rank's TCP sockets are bound to, as Linux writes them."""
    own = {str(path.readlink()) for path in list(Path("/proc/self/fd").iterdir()) if path.is_symlink()}
    tables = [path.read_text() for path in Path("/proc/net").glob("tcp*")]
    rows = [line.split() for table in tables for line in table.splitlines()[1:]]
    addresses = {row[1].split(":")[0] for row in rows if f"socket:[{row[9]}]" in own}
    return distributed.gather((torch.get_num_threads(), addresses))
