"""What `-m cntf/pretrained` builds."""

from dataclasses import dataclass

from parlai_kg.flags import Flags, flag


@dataclass(frozen=True)
class PretrainedConfig(Flags):
    backbone: str = flag("google/flan-t5-base", "A BART or T5 model: its name on the Hugging Face hub, or a folder.")
    adapter_rank: int = flag(8, "The rank of the adapters that are trained. 0 trains every weight.", low=0, high=256)
    hidden_size: int = flag(64, "The size at which the copy heads attend.", low=1, high=4096)
    hops: int = flag(3, "Rounds of attention over the triples.", low=1, high=16)
    context_size: int = flag(3, "How many of the last utterances the model reads.", low=1, high=64)
    dropout: float = flag(0.0, "Dropout rate on each block's output.", low=0, high=0.9)
    triple_dropout: float = flag(0.3, "The share of training turns whose triples are withheld.", low=0, high=1)
