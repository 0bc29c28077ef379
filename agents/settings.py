"""The flags that say how an agent runs, whatever its model."""

from dataclasses import dataclass

import torch

from parlai_kg.errors import KgError
from parlai_kg.flags import Flags, flag
from parlai_kg.knowledge.past import KEPT
from parlai_kg.models.products import halves_serve

LONGEST_TEXT = 512
"""Tokens: BERT's limit."""


@dataclass(frozen=True)
class RunSettings(Flags):
    precision: str = flag(
        "auto",
        "The arithmetic. fp16-weights is fp32, but decodes with the largest weights in fp16. "
        "auto is bf16 where the hardware has it, and else fp16-weights on an x86 processor.",
        choices=("auto", "fp32", "fp16-weights", "bf16"),
    )
    knowledge_truncate: int = flag(400, "The most tokens of knowledge a turn.", low=2, high=LONGEST_TEXT)
    chat_sentences: int = flag(
        KEPT, "The most selected sentences a turn in chat. 1 suits a model that learned from one.", low=1, high=KEPT
    )
    skip_generation: bool = flag(False, "Give only the loss at evaluation. Not stored with the model.")
    token_origins: bool = flag(False, "Say which head each word of a reply came from, as token_origins.")

    def arithmetic(self, cuda: bool) -> str:
        """`precision`, with auto decided."""
        halves = not cuda and halves_serve()
        if self.precision == "fp16-weights" and not halves:
            raise KgError("--precision fp16-weights runs only on an x86 processor. Use auto.")
        if self.precision != "auto":
            return self.precision
        # Where bf16 is only emulated it is several times slower than fp32.
        native = (
            torch.cuda.is_bf16_supported(including_emulation=False) if cuda else torch.cpu._is_avx512_bf16_supported()
        )
        return "bf16" if native else "fp16-weights" if halves else "fp32"

    def dtype(self, cuda: bool) -> torch.dtype:
        return torch.bfloat16 if self.arithmetic(cuda) == "bf16" else torch.float
