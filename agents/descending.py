"""An agent's step of gradient descent, in one process or on several ranks."""

from typing import Any

import torch
from parlai.core.message import Message
from parlai.core.metrics import GlobalAverageMetric, GlobalTimerMetric
from parlai.core.torch_agent import TorchAgent
from torch import Tensor, nn

from parlai_kg.distributed import average_gradients, own_seed, rank, ranks, share_weights


class DescendingAgent(TorchAgent):
    _number_grad_accum: int
    _number_training_updates: int
    _resumed_random: dict[str, Any] | None = None

    @classmethod
    def optim_opts(cls) -> dict[str, Any]:
        """ParlAI's `adam` is AMSGrad. The papers' is plain, and torch's fused one is several times as fast."""
        return {**super().optim_opts(), "adam": lambda *args, amsgrad, **kw: torch.optim.Adam(*args, fused=True, **kw)}

    def backward(self, loss: Tensor) -> None:
        """ParlAI's takes the model for a DistributedDataParallel."""
        batches = self.opt.get("update_freq", 1)
        self._number_grad_accum = (self._number_grad_accum + 1) % batches
        (loss / batches).backward()

    def update_params(self) -> None:
        """ParlAI's, but it averages over ranks, and reads nothing from a GPU before the step is on its way."""
        if self._number_grad_accum:
            return
        parameters = [each for group in self.optimizer.param_groups for each in group["params"] if each.requires_grad]
        average_gradients(parameters)
        norm, limit = _norm([each.grad for each in parameters if each.grad is not None]), self.opt["gradient_clip"]
        if limit > 0 and (norm.is_cuda or norm > limit):  # To multiply by one is a pass over every gradient.
            nn.utils.clip_grads_with_norm_(parameters, limit, norm)
        self.optimizer.step()
        self._number_training_updates += 1
        if self.scheduler:
            self.scheduler.step(self._number_training_updates)
        size = norm.item()
        self.global_metrics.add("gnorm", GlobalAverageMetric(size))
        if limit > 0:
            self.global_metrics.add("clip", GlobalAverageMetric(float(size > limit)))
        if not rank():
            self.global_metrics.add("ups", GlobalTimerMetric(1))

    def batch_act(self, observations: Any) -> list[Message]:
        replies = super().batch_act(observations)
        if self.is_training and ranks() > 1:
            for module in self.model.modules():
                if isinstance(module, nn.BatchNorm1d):  # Each rank's batch has moved its running statistics.
                    share_weights(module)
        return replies

    def random_state(self) -> dict[str, Tensor]:
        return {
            "random": torch.get_rng_state(),
            **({"cuda_random": torch.cuda.get_rng_state()} if self.use_cuda else {}),
        }

    def resume_random(self, state: dict[str, Any]) -> None:
        """It takes effect at the first step, since ParlAI seeds after it makes the agent."""
        self._resumed_random = {name: state[name] for name in ("random", "cuda_random") if name in state}

    def seed_step(self) -> None:
        """Ranks draw different dropout. Their seeds follow from the step, so only the first's state need be saved."""
        resumed, self._resumed_random = self._resumed_random or {}, None
        if ranks() > 1:
            torch.manual_seed(own_seed(self.opt.get("seed"), self._number_training_updates, self._number_grad_accum))
            return
        if "random" in resumed:
            torch.set_rng_state(resumed["random"])
        if "cuda_random" in resumed and self.use_cuda:
            torch.cuda.set_rng_state(resumed["cuda_random"])


def _norm(gradients: list[Tensor]) -> Tensor:
    if not gradients or gradients[0].is_cuda:
        return nn.utils.get_total_norm(gradients)
    flat = [gradient.flatten() for gradient in gradients]
    return torch.stack([each @ each for each in flat]).sum().sqrt()  # On a CPU, faster than `norm` and more exact.
