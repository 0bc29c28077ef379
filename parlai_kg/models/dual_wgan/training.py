"""The two adversarial steps of section 3.5. The step between them is ordinary cross-entropy training."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from parlai_kg.distributed import average_gradients
from parlai_kg.models.dual_wgan.config import AdversarialSettings
from parlai_kg.models.dual_wgan.model import DualWgan, Encoded
from parlai_kg.models.dual_wgan.wgan import gradient_penalty

Samples = Callable[[], tuple[Tensor, Tensor]]
"""Draws a batch of real samples and one of fakes."""


def reconstruction_parameters(model: DualWgan) -> list[nn.Parameter]:
    adversarial = ("prior.", "latent_critic.", "response_critic.", "response_projection.")
    return [parameter for name, parameter in model.named_parameters() if not name.startswith(adversarial)]


class Adversaries:
    """Both games, with an optimiser for each player. They run in fp32, as the penalty is sensitive."""

    def __init__(self, model: DualWgan, settings: AdversarialSettings) -> None:
        self.model, self.settings = model, settings
        players: dict[str, list[nn.Module]] = {
            "latent_critic": [model.latent_critic],
            "prior": [model.prior],
            "posterior": [model.posterior],
            "response_critic": [model.response_critic],
            "decoder": [model.bridge, model.decoder, model.response_projection],
        }
        self.optimizers = {
            name: torch.optim.RMSprop(nn.ModuleList(modules).parameters(), self._rate(name))
            for name, modules in players.items()
        }

    def _rate(self, player: str) -> float:
        if player == "posterior":
            return self.settings.posterior_lr
        return self.settings.critic_lr if player.endswith("critic") else self.settings.generator_lr

    def latent_step(self, encoded: Encoded) -> dict[str, Tensor]:
        """Draw the prior and the posterior together (eq. 8)."""
        if not self.settings.latent_critic:
            return {}

        def samples() -> tuple[Tensor, Tensor]:
            return self.model.posterior.sample(encoded.condition, encoded.answer), self.model.prior(encoded.condition)

        return self._play("latent", ["prior", "posterior"], encoded.condition, samples)

    def response_step(self, encoded: Encoded) -> dict[str, Tensor]:
        """Draw the generated reply's vector to the gold reply's. The decoder runs once for all of the updates."""
        if not self.settings.response_critic:
            return {}
        pair = encoded.answer, self.model.response_vectors(encoded)
        return self._play("response", ["decoder"], encoded.condition, lambda: pair)

    def _play(self, game: str, generators: list[str], condition: Tensor, samples: Samples) -> dict[str, Tensor]:
        """Returns the critic's last Wasserstein estimate and penalty."""
        judge = partial(getattr(self.model, f"{game}_critic"), condition=condition)
        for _ in range(self.settings.critic_steps):
            with torch.no_grad():
                real, fake = (sample.detach() for sample in samples())
            distance, penalty = (judge(real) - judge(fake)).mean(), gradient_penalty(judge, real, fake)
            self._descend([f"{game}_critic"], self.settings.gradient_penalty * penalty - distance, len(real))
        real, fake = samples()
        self._descend(generators, (judge(real) - judge(fake)).mean(), len(real))
        return {f"{game}_wasserstein": distance.detach(), f"{game}_penalty": penalty.detach()}

    def _descend(self, players: list[str], loss: Tensor, rows: int) -> None:
        """`loss` is a mean over `rows`. No gradient is left behind, since the generators have a second optimiser."""
        optimizers = [self.optimizers[player] for player in players]
        for optimizer in optimizers:
            optimizer.zero_grad()
        parameters = [parameter for each in optimizers for parameter in each.param_groups[0]["params"]]
        loss.backward(inputs=parameters)
        average_gradients(parameters, rows)
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()

    def state_dict(self) -> dict[str, Any]:
        return {name: optimizer.state_dict() for name, optimizer in self.optimizers.items()}

    def load_state_dict(self, states: dict[str, Any]) -> None:
        for name, state in states.items():
            self.optimizers[name].load_state_dict(state)
            self.optimizers[name].param_groups[0]["lr"] = self._rate(name)
