"""BART's and T5's files, read into the one shape that `transformer.py` computes."""

import hashlib
import json
import math
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor
lazy from huggingface_hub import hf_hub_download

from parlai_kg.errors import KgError

Weights = Iterator[tuple[str, Tensor]]
ACTIVATIONS = {"gelu": "gelu", "relu": "relu", "gelu_new": "gelu_tanh", "gated-gelu": "gelu_tanh"}


@dataclass(frozen=True)
class Shape:
    family: str
    """`t5` norms before each block and has relative positions. `bart` norms after, and has absolute ones and biases."""
    vocabulary: int
    size: int
    heads: int
    head_size: int
    ffn_size: int
    encoder_layers: int
    decoder_layers: int
    activation: str
    gated: bool
    positions: int
    """BART's longest text, or T5's number of buckets."""
    reach: int
    """The distance from which T5's positions share their last bucket."""
    epsilon: float
    lead: list[int]
    """What the encoder reads before a text."""
    start: int
    """What the decoder reads before a reply."""
    embedding_scale: float
    """The table is stored divided by this, since the triple attention needs vectors of ordinary size."""
    fingerprint: str


@cache
def folder_of(name: str) -> Path:
    if Path(name).is_dir():
        return Path(name)
    try:
        paths = [hf_hub_download(name, file) for file in ("config.json", "tokenizer.json", "model.safetensors")]
        return Path(paths[-1]).parent
    except (OSError, ValueError) as error:
        raise KgError(
            f"Could not get the backbone {name} ({str(error).splitlines()[0]}). "
            "Give --backbone a folder, or the name of a model with one model.safetensors on the Hugging Face hub."
        ) from error


class Backbone(ExitStack):
    """A backbone's files, open for reading."""

    def __init__(self, name: str) -> None:
        super().__init__()
        folder = folder_of(name)
        try:
            self.config = json.loads((folder / "config.json").read_bytes())
            if self.config["model_type"] not in ("t5", "bart"):
                raise KgError(f"--backbone {name} is a {self.config['model_type']} model, not a BART or a T5.")
            files = [self.enter_context(safe_open(path, "pt")) for path in sorted(folder.glob("model*.safetensors"))]
            if not files:
                raise KgError(f"--backbone {name} has no model.safetensors. Pickled weights are not loaded.")
            self.tensors = {key.removeprefix("model."): (file, key) for file in files for key in file.keys()}  # noqa: SIM118
            self.shape = self._shape()
        except (OSError, ValueError, KeyError, SafetensorError) as error:
            raise KgError(f"--backbone {name} cannot be read ({type(error).__name__}: {error}).") from error

    def __getitem__(self, name: str) -> Tensor:
        file, key = self.tensors[name]
        return file.get_tensor(key).float()

    def _shape(self) -> Shape:
        config = self.config
        sample = self["shared.weight"][::64]
        norms = [self[name] for name in sorted(self.tensors) if "norm" in name]
        common: dict[str, Any] = {
            "family": config["model_type"],
            "vocabulary": config["vocab_size"],
            "size": config["d_model"],
            "start": config.get("decoder_start_token_id") or 0,
            "fingerprint": hashlib.sha256(b"".join(each.numpy().tobytes() for each in [sample, *norms])).hexdigest(),
        }
        # A power of two, so that dividing by it loses nothing.
        common["embedding_scale"] = 2.0 ** round(math.log2(8 * self._input_scale * sample.std().item()))
        if config["model_type"] == "t5":
            kind = config.get("feed_forward_proj", "relu")
            return Shape(
                **common,
                heads=config["num_heads"],
                head_size=config["d_kv"],
                ffn_size=config["d_ff"],
                encoder_layers=config["num_layers"],
                decoder_layers=config.get("num_decoder_layers") or config["num_layers"],
                activation=ACTIVATIONS[kind],
                gated=kind.startswith("gated"),
                positions=config["relative_attention_num_buckets"],
                reach=config.get("relative_attention_max_distance", 128),
                epsilon=config["layer_norm_epsilon"],
                lead=[],
            )
        return Shape(
            **common,
            heads=config["decoder_attention_heads"],
            head_size=config["d_model"] // config["decoder_attention_heads"],
            ffn_size=config["decoder_ffn_dim"],
            encoder_layers=config["encoder_layers"],
            decoder_layers=config["decoder_layers"],
            activation=ACTIVATIONS[config["activation_function"]],
            gated=False,
            positions=config["max_position_embeddings"],
            reach=0,
            epsilon=1e-5,
            lead=[config["bos_token_id"]],
        )

    @property
    def _input_scale(self) -> float:
        return self.config["d_model"] ** 0.5 if self.config.get("scale_embedding") else 1.0

    def weights(self) -> Weights:
        """Each tensor under its name in `Transformer`. Projections of one input are joined."""
        yield "embedding.weight", self["shared.weight"] * (self._input_scale / self.shape.embedding_scale)
        yield from self._t5() if self.shape.family == "t5" else self._bart()

    def _stacks(self) -> list[tuple[str, int]]:
        return [("encoder", self.shape.encoder_layers), ("decoder", self.shape.decoder_layers)]

    def _t5(self) -> Weights:
        """A norm's gain is folded into the projections that read it."""

        def joined(block: str, module: str, *parts: str, norm: str = "") -> Tensor:
            gain = self[norm or f"{block}.layer_norm.weight"]
            return torch.cat([self[f"{block}.{module}.{part}.weight"] for part in parts]).mul_(gain)

        for stack, count in self._stacks():
            yield f"{stack}.positions", self[f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"]
            for number in range(count):
                ours, block = f"{stack}.layers.{number}", f"{stack}.block.{number}.layer"
                yield f"{ours}.own.into.weight", joined(f"{block}.0", "SelfAttention", "q", "k", "v")
                yield f"{ours}.own.out.weight", self[f"{block}.0.SelfAttention.o.weight"]
                if stack == "decoder":
                    cross = f"{block}.1", "EncDecAttention"
                    yield f"{ours}.cross.into.weight", joined(*cross, "q")
                    yield f"{ours}.cross.out.weight", self[f"{block}.1.EncDecAttention.o.weight"]
                    yield f"{ours}.source.weight", joined(*cross, "k", "v", norm="encoder.final_layer_norm.weight")
                last, parts = f"{block}.{1 + (stack == 'decoder')}", ("wi_0", "wi_1") if self.shape.gated else ("wi",)
                yield f"{ours}.ffn.into.weight", joined(last, "DenseReluDense", *parts)
                yield f"{ours}.ffn.out.weight", self[f"{last}.DenseReluDense.wo.weight"]
        scaled = self.config.get("scale_decoder_outputs", self.config.get("tie_word_embeddings", True))
        gain = self["decoder.final_layer_norm.weight"] * (self.shape.size**-0.5 if scaled else 1)
        yield "output.weight", self._output() * gain

    def _bart(self) -> Weights:
        for stack, count in self._stacks():
            yield f"{stack}.positions", self[f"{stack}.embed_positions.weight"][2:]  # BART counts from two.
            for kind in ("weight", "bias"):
                yield f"{stack}.norm.{kind}", self[f"{stack}.layernorm_embedding.{kind}"]
                for number in range(count):
                    for name, tensor in self._bart_layer(f"{stack}.layers.{number}", kind):
                        yield f"{stack}.layers.{number}.{name}.{kind}", tensor
        yield "output.weight", self._output()
        bias = self["final_logits_bias"][0] if "final_logits_bias" in self.tensors else None
        yield "output.bias", torch.zeros(self.shape.vocabulary) if bias is None else bias

    def _bart_layer(self, layer: str, kind: str) -> Weights:
        def part(name: str) -> Tensor:
            return self[f"{layer}.{name}.{kind}"] * (self.shape.head_size**-0.5 if name.endswith("q_proj") else 1)

        yield "own.into", torch.cat([part(f"self_attn.{letter}_proj") for letter in "qkv"])
        yield from [("own.out", part("self_attn.out_proj")), ("own.norm", part("self_attn_layer_norm"))]
        yield from [("ffn.into", part("fc1")), ("ffn.out", part("fc2")), ("ffn.norm", part("final_layer_norm"))]
        if layer.startswith("decoder"):
            yield "source", torch.cat([part(f"encoder_attn.{letter}_proj") for letter in "kv"])
            yield from [("cross.into", part("encoder_attn.q_proj")), ("cross.out", part("encoder_attn.out_proj"))]
            yield "cross.norm", part("encoder_attn_layer_norm")

    def _output(self) -> Tensor:
        return self["lm_head.weight" if "lm_head.weight" in self.tensors else "shared.weight"]
