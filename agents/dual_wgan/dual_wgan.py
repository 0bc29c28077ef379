"""`-m dual_wgan`"""

from itertools import islice
from typing import Any, cast

import torch
from parlai.core.metrics import GlobalAverageMetric
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser

from parlai_kg.agents.dictionary import training_messages
from parlai_kg.agents.grounded import GroundedAgent
from parlai_kg.knowledge.messages import label_of
from parlai_kg.models.allocation import tune_allocation
from parlai_kg.models.base import Generator, Scored, Tokens, Turn
from parlai_kg.models.dual_wgan.config import AdversarialSettings, DualWganConfig
from parlai_kg.models.dual_wgan.model import DualWgan, Encoded
from parlai_kg.models.dual_wgan.training import Adversaries, reconstruction_parameters

COUNTED_REPLIES = 50_000


class DualWganAgent(GroundedAgent):
    kind = "dual_wgan"
    config_class = DualWganConfig
    adjustable = ("dropout", "context_size")
    SHARED = (*GroundedAgent.SHARED, "adversaries", "waiting")

    model: DualWgan

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        AdversarialSettings.add_to(parser, "Adversarial training")
        parser.set_defaults(learningrate=1e-3, inference="greedy", triples="none")  # It reads no triples.
        return parser

    @property
    def remembered(self) -> int:
        return self.config.context_size

    def build_model(self, architecture: dict[str, Any] | None = None) -> DualWgan:
        tune_allocation()
        return DualWgan(self.config, len(self.tokenizer))

    def new_model(self) -> Generator:
        model = super().new_model()
        if self.opt.get("task") and self._should_initialize_optimizer():
            replies = (label_of(message) or "" for message in islice(training_messages(self.opt), COUNTED_REPLIES))
            cast(DualWgan, model).start_from_frequencies(self.tokenizer.join(replies))
        return model

    def trained_parameters(self) -> list[torch.nn.Parameter]:
        return reconstruction_parameters(self.model)

    def prepare_training(self, state: dict[str, Any]) -> None:
        super().prepare_training(state)
        self.adversaries = Adversaries(self.model, AdversarialSettings.read(self.opt))
        self.adversaries.load_state_dict(state.get("adversaries", {}))
        self.waiting: list[Encoded] = []

    def training_state(self) -> dict[str, Any]:
        return {**super().training_state(), "adversaries": self.adversaries.state_dict()}

    def learn(self, turns: list[Turn], labels: list[Tokens]) -> Scored:
        """The paper's cycle, entered at its second step, so that each batch is encoded once and serves all three."""
        self.zero_grad()
        with self.autocast():
            scored, encoded = self.model.reconstruct(turns, labels)
        self.descend(scored)
        self.waiting.append(encoded)
        if not self._number_grad_accum:  # Under --update-freq the critics see all of an update's batches at once.
            encoded = Encoded.join(self.waiting)
            self.waiting.clear()
            for name, value in (
                self.adversaries.response_step(encoded) | self.adversaries.latent_step(encoded)
            ).items():
                self.global_metrics.add(name, GlobalAverageMetric(value.item()))
        return scored
