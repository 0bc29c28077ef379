"""The backbone's encoder and decoder. The tests hold them to what `transformers` computes."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional

from parlai_kg.models.pretrained.attention import Runs, attend, hiding
from parlai_kg.models.pretrained.backbones import Shape
from parlai_kg.models.pretrained.projection import Projection

Mix = Callable[[Tensor], Tensor]


class RootMeanSquare(torch.autograd.Function):
    """T5's norm, less its gain. On a CPU, torch's own makes three times the passes over memory."""

    @staticmethod
    def of(states: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
        factor = torch.linalg.vector_norm(states, dim=1, keepdim=True).square_()
        factor.div_(states.shape[1]).add_(epsilon).rsqrt_()
        return states * factor, factor

    @staticmethod
    def forward(ctx: Any, states: Tensor, epsilon: float) -> Tensor:
        normed, factor = RootMeanSquare.of(states, epsilon)
        ctx.save_for_backward(normed, factor)
        return normed

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        normed, factor = ctx.saved_tensors
        product = grad * normed
        return torch.addcmul(grad, normed, product.mean(1, keepdim=True), value=-1, out=product).mul_(factor), None


def normed(states: Tensor, shape: Shape, dtype: torch.dtype) -> Tensor:
    """What a projection reads of the residual stream, which stays in fp32."""
    if shape.family != "t5":
        return states.to(dtype)
    if states.requires_grad:
        return RootMeanSquare.apply(states, shape.epsilon).to(dtype)
    return RootMeanSquare.of(states, shape.epsilon)[0].to(dtype)


class Block(nn.Module):
    """Project, mix, project back, and add to the residual stream."""

    def __init__(self, shape: Shape, wide: int, mixed: int, dropout: float) -> None:
        super().__init__()
        self.shape, self.dropout, bart = shape, dropout, shape.family == "bart"
        self.into, self.out = Projection(shape.size, wide, bart), Projection(mixed, shape.size, bart)
        self.norm = nn.LayerNorm(shape.size, shape.epsilon) if bart else None

    def forward(self, states: Tensor, mix: Mix, dtype: torch.dtype) -> Tensor:
        change = self.out(mix(self.into(normed(states, self.shape, dtype))))
        states = states + (functional.dropout(change, self.dropout) if self.training and self.dropout else change)
        return self.norm(states) if self.norm else states


class Layer(nn.Module):
    def __init__(self, shape: Shape, dropout: float, decodes: bool) -> None:
        super().__init__()
        inner = shape.heads * shape.head_size
        self.own = Block(shape, 3 * inner, inner, dropout)
        self.ffn = Block(shape, (1 + shape.gated) * shape.ffn_size, shape.ffn_size, dropout)
        if decodes:
            self.cross = Block(shape, inner, inner, dropout)
            self.source = Projection(shape.size, 2 * inner, shape.family == "bart")


class Attender(Protocol):
    """From a layer's projections, (slots, ...), to what each slot reads."""

    def own(self, layer: int, projected: Tensor) -> Tensor: ...

    def cross(self, layer: int, queries: Tensor) -> Tensor: ...


class Stack(nn.Module):
    def __init__(self, shape: Shape, dropout: float, decodes: bool) -> None:
        super().__init__()
        self.shape, self.decodes, bart = shape, decodes, shape.family == "bart"
        self.positions = nn.Parameter(torch.empty(shape.positions, shape.size if bart else shape.heads))
        self.norm = nn.LayerNorm(shape.size, shape.epsilon) if bart else None
        count = shape.decoder_layers if decodes else shape.encoder_layers
        self.layers: Any = nn.ModuleList(Layer(shape, dropout, decodes) for _ in range(count))

    def forward(self, vectors: Tensor, positions: Tensor, attender: Attender, dtype: torch.dtype) -> Tensor:
        """(slots, size) to (slots, size)."""
        states = vectors.float() * self.shape.embedding_scale
        if self.norm:
            states = self.norm(states + self.positions[positions.clamp_max(len(self.positions) - 1)])
        for number, layer in enumerate(self.layers):
            states = layer.own(states, partial(attender.own, number), dtype)
            if self.decodes:
                states = layer.cross(states, partial(attender.cross, number), dtype)
            states = layer.ffn(states, self._activate, dtype)
        return normed(states, self.shape, dtype)

    def _activate(self, wide: Tensor) -> Tensor:
        gate, linear = wide.chunk(2, 1) if self.shape.gated else (wide, None)
        if self.shape.activation == "relu":
            gate = gate.relu()
        else:  # The two forms differ by less than bf16's rounding, and the tanh one takes four times as long.
            tanh = self.shape.activation == "gelu_tanh" and gate.dtype == torch.float
            gate = functional.gelu(gate.contiguous(), approximate="tanh" if tanh else "none")
        return gate if linear is None else gate * linear

    def bias(self, offsets: Tensor) -> Tensor:
        """(queries, keys), each key's position less its query's, to the bias (1, heads or 1, queries, keys)."""
        later = hiding(offsets <= 0) if self.decodes else offsets.new_zeros(offsets.shape, dtype=torch.float)
        if self.shape.family != "t5":
            return later[None, None]
        buckets = self.shape.positions if self.decodes else self.shape.positions // 2
        near, distance = buckets // 2, offsets.abs()
        far = (distance.clamp_min(1).float() / near).log() / math.log(self.shape.reach / near) * (buckets - near)
        bucket = torch.where(distance < near, distance, (near + far.long()).clamp_max(buckets - 1))
        bucket = bucket if self.decodes else bucket + buckets * (offsets > 0)
        return (functional.embedding(bucket, self.positions).permute(2, 0, 1) + later).contiguous()[None]


class Whole:
    """Attention with all of each text at hand: the encoder's, and the decoder's under teacher forcing."""

    def __init__(self, stack: Stack, runs: Runs, source: tuple[Runs, Tensor] | None = None) -> None:
        self.stack, self.runs, self.source = stack, runs, source
        self.sizes = stack.shape.heads, stack.shape.head_size
        steps = torch.arange(max(width for _, width in runs.shapes), device=runs.device)
        bias = stack.bias(steps - steps[:, None])
        self.biases = [
            bias[..., :width, :width] + (0 if stack.decodes else padding)
            for (_, width), padding in zip(runs.shapes, runs.padding, strict=True)
        ]

    def own(self, layer: int, projected: Tensor) -> Tensor:
        runs = zip(self.runs.heads(projected, *self.sizes), self.biases, strict=True)
        return torch.cat([attend(query, key, value, bias) for (query, key, value), bias in runs])

    def cross(self, layer: int, queries: Tensor) -> Tensor:
        assert self.source
        source, states = self.source
        read = source.heads(self.stack.layers[layer].source(states), *self.sizes)
        runs = zip(self.runs.heads(queries, *self.sizes), read, source.padding, strict=True)
        return torch.cat([attend(query, key, value, bias) for (query,), (key, value), bias in runs])


class Transformer(nn.Module):
    def __init__(self, shape: Shape, dropout: float, dtype: torch.dtype) -> None:
        """It has no weights until `fill` gives them. `dtype` is that of its matrix products."""
        super().__init__()
        self.shape, self.dtype = shape, dtype
        with torch.device("meta"):
            self.embedding = nn.Embedding.from_pretrained(torch.empty(shape.vocabulary, shape.size), freeze=False)
            self.encoder, self.decoder = Stack(shape, dropout, decodes=False), Stack(shape, dropout, decodes=True)
            self.output = Projection(shape.size, shape.vocabulary, shape.family == "bart")

    def fill(self, weights: Iterable[tuple[str, Tensor]], rank: int) -> None:
        """With a `rank`, the weights become buffers, which are neither trained nor stored, and adapters are added."""
        for name, tensor in weights:
            path, _, leaf = name.rpartition(".")
            module = self.get_submodule(path)
            delattr(module, leaf)
            if not rank:
                module.register_parameter(leaf, nn.Parameter(tensor.clone()))
                continue
            if isinstance(module, Projection):
                if leaf == "weight" and self._adapts(path):
                    module.adapt(rank, tensor)
                tensor = tensor.to(self.dtype)
            module.register_buffer(leaf, tensor, persistent=False)

    def _adapts(self, path: str) -> bool:
        """The lower half of the encoder is left as it is, which saves its backward pass."""
        stack, *place = path.split(".")
        return stack == "decoder" or (stack == "encoder" and int(place[1]) >= self.shape.encoder_layers // 2)

    def encode(self, runs: Runs) -> Tensor:
        return self.encoder(self.embedding(runs.tokens), runs.positions, Whole(self.encoder, runs), self.dtype)

    def decode(self, tokens: Tensor, positions: Tensor, attender: Attender) -> Tensor:
        """(slots,) to (slots, size). The backbone's own start token stands in for ours."""
        vectors = self.embedding(tokens.masked_fill(positions == 0, self.shape.start))
        return self.decoder(vectors, positions, attender, self.dtype)
