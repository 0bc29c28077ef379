"""`-m plain:PlainAgent`: CNTF, trained through the tests' plain transcription of its equations."""

import torch
from torch.nn.utils.rnn import pad_sequence

from parlai_kg.agents.cntf.cntf import CntfAgent
from parlai_kg.models.base import Scored, Tokens, Turn

from reference_cntf import turn_distributions


class PlainAgent(CntfAgent):
    def learn(self, turns: list[Turn], labels: list[Tokens]) -> Scored:
        self.zero_grad()
        embedding = self.model.embedding
        embedding.sparse = True  # Or each of a turn's 600 look-ups would fill a gradient as large as the table.
        rows, carried = [], []
        for turn, label in zip(turns, labels, strict=True):
            distributions, past = turn_distributions(self.model, turn, label, turn.carried or [])
            rows.append(distributions.gather(1, torch.tensor(label[1:])[:, None]).log())  # (steps, 1)
            carried.append(past)
        mask = pad_sequence([torch.ones(len(row), dtype=torch.bool) for row in rows], batch_first=True)
        scored = Scored(pad_sequence(rows, batch_first=True), mask, carried)
        self.backward(scored.nll.sum() / mask.sum())
        embedding.weight.grad = embedding.weight.grad.to_dense()
        self.update_params()
        return scored
