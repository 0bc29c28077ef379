"""The whole network: the encoders, the latent generators, the response generator and both critics."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from parlai_kg.models.base import Generator, Scored, Tokens, Turn, longest_first
from parlai_kg.models.copying import Prediction
from parlai_kg.models.dropout import Dropout
from parlai_kg.models.dual_wgan.config import DualWganConfig
from parlai_kg.models.dual_wgan.encoder import Encoder, Encoding
from parlai_kg.models.dual_wgan.wgan import Critic, LatentGenerator, Posterior
from parlai_kg.models.memory import Memory
from parlai_kg.models.packing import Layout, Steps, indices, pad
from parlai_kg.models.products import Linear
from parlai_kg.models.recurrent import Gru
from parlai_kg.models.text_head import TextHead
from parlai_kg.models.vocabulary import Vocabulary


class State(NamedTuple):
    hidden: Tensor
    """(rows, hidden)"""
    knowledge: Memory | None
    """For the copy head."""

    def select(self, rows: Sequence[int]) -> State:
        hidden = self.hidden[indices(rows, self.hidden.device)]
        return State(hidden, None if self.knowledge is None else self.knowledge.select(rows))


class Encoded(NamedTuple):
    """What the adversarial steps need of a batch. It is detached, so they leave the encoders alone."""

    condition: Tensor
    grounding: Tensor
    answer: Tensor
    """(rows, hidden): u_{n+1}, the gold reply's vector."""
    replies: Sequence[Tokens]

    @classmethod
    def join(cls, parts: Sequence[Encoded]) -> Encoded:
        condition, grounding, answer, replies = zip(*parts, strict=True)
        return cls(torch.cat(condition), torch.cat(grounding), torch.cat(answer), [r for part in replies for r in part])


class DualWgan(Generator):
    heads = ("vocabulary", "knowledge")
    samples = True

    def __init__(self, config: DualWganConfig, vocabulary: int) -> None:
        super().__init__()
        size, latent = config.hidden_size, config.latent_size
        self.embedding = nn.Embedding(vocabulary, config.embedding_size)
        nn.init.normal_(self.embedding.weight, std=0.3)
        self.encoder = Encoder(config)
        self.prior, self.posterior = LatentGenerator(2 * size, latent), Posterior(2 * size, size, latent)
        self.latent_critic = Critic(latent, 2 * size, config.critic_size)
        self.bridge = Linear((4 if config.knowledge_encoder else 2) * size + latent, size)
        self.dropout = Dropout(config.dropout)
        self.decoder = Gru(config.embedding_size, size, batch_first=True)
        self.copy_head = TextHead(size, hops=1, continuation=True) if config.copy_head else None
        self.output = Vocabulary((2 if config.copy_head else 1) * size, vocabulary, config.dropout)
        self.response_projection = nn.Linear(size, size)
        self.response_critic = Critic(size, 2 * size, config.critic_size)

    def start_from_frequencies(self, tokens: Sequence[int]) -> None:
        """Set the output bias to the unigram distribution, or the first updates bend the whole network to give it."""
        bias = self.output[1].get_parameter("bias")
        bias.data.copy_(torch.tensor(tokens, dtype=torch.long).bincount(minlength=len(bias)).log1p())

    def begin(self, turns: Sequence[Turn]) -> State:
        """From the prior alone, with noise from each turn's own seed."""
        encoding = self.encoder(turns, self.embedding)
        noise = [torch.randn(self.prior.size, generator=torch.Generator().manual_seed(turn.seed)) for turn in turns]
        latent = self.prior(encoding.condition, torch.stack(noise).to(self.device, non_blocking=True))
        return self._state(turns, encoding, latent)

    def _state(self, turns: Sequence[Turn], encoding: Encoding, latent: Tensor) -> State:
        hidden = self._first_hidden(encoding.condition, encoding.grounding, latent)
        if not (self.copy_head and encoding.knowledge):
            return State(hidden, None)
        slots = Layout([len(turn.knowledge) for turn in turns], self.device).pack(encoding.knowledge.vectors).float()
        return State(hidden, Memory.of(slots, slots, [turn.knowledge for turn in turns]))

    def _first_hidden(self, condition: Tensor, grounding: Tensor, latent: Tensor) -> Tensor:
        """Section 3.4. Normalised and not squashed: a tanh saturates, and the decoder then reads nothing."""
        hidden = self.bridge(torch.cat([condition, grounding, latent], 1)).float()
        return nn.functional.layer_norm(hidden, hidden.shape[1:])

    def advance(self, state: State, said: Tensor, lengths: Sequence[int]) -> tuple[Prediction, State]:
        steps = Steps(lengths, self.device)
        packed = self.decoder.run(
            self.dropout(self.embedding(steps.pack(said[:, -steps.width :]))), steps, state.hidden
        )
        states, hidden = steps.pad(packed), packed[steps.last]
        if not self.copy_head:
            return Prediction(states, self.output, []), State(hidden, None)
        context, copy, knowledge = self.copy_head(states, steps, state.knowledge, said)
        return Prediction(torch.cat([states, context], -1), self.output, [copy]), State(hidden, knowledge)

    def score(self, turns: Sequence[Turn], replies: Sequence[Tokens]) -> Scored:
        by_head, mask, _ = self.force(self.begin([turns[row] for row in longest_first(replies)]), replies)
        return Scored(by_head, mask, [None] * len(turns))

    def reconstruct(self, turns: Sequence[Turn], replies: Sequence[Tokens]) -> tuple[Scored, Encoded]:
        """Score the replies from the posterior, which has read them. For training only."""
        order = longest_first(replies)
        turns, answers = [turns[row] for row in order], [replies[row] for row in order]
        encoding, answer = self.encoder(turns, self.embedding), self.encoder.utterances(answers, self.embedding)[1]
        latent = self.posterior.sample(encoding.condition, answer)
        by_head, mask, _ = self.force(self._state(turns, encoding, latent), replies)
        encoded = Encoded(encoding.condition.detach(), encoding.grounding.detach(), answer.detach(), answers)
        return Scored(by_head, mask, [None] * len(turns)), encoded

    def response_vectors(self, encoded: Encoded) -> Tensor:
        """(rows, hidden): the generated reply's vector, from the mean of the decoder's states over the reply."""
        order = longest_first(encoded.replies)
        said, rows = [encoded.replies[row][:-1] for row in order], indices(order, self.device)
        steps = Steps([len(reply) for reply in said], self.device)
        with torch.no_grad():
            latent = self.posterior.sample(encoded.condition, encoded.answer)
            inputs = self.embedding(steps.pack(pad(said, self.device)))
        states = self.decoder.run(inputs, steps, self._first_hidden(encoded.condition, encoded.grounding, latent)[rows])
        means = steps.pad(states).sum(1) / indices(steps.lengths, self.device)[:, None]
        return self.response_projection(means[rows.argsort()]).tanh()
