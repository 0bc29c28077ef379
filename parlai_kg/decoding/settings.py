"""The decoding flags. They keep the names that ParlAI's own generators use."""

from dataclasses import dataclass

from parlai_kg.errors import KgError
from parlai_kg.flags import Flags, flag, flag_name


@dataclass(frozen=True)
class DecodingSettings(Flags):
    inference: str = flag(
        "beam", "How to search.", choices=("greedy", "beam", "sample", "topk", "nucleus", "consensus", "guided")
    )
    beam_size: int = flag(4, "The width of --inference beam and guided.", low=1, high=256)
    beam_min_length: int = flag(1, "The fewest tokens in a reply.", low=0)
    beam_max_length: int = flag(100, "The most tokens in a reply.", low=1, high=2048)
    beam_length_penalty: float = flag(0.65, "A beam's score is divided by ((1 + length) / 6) to this power.", low=0)
    beam_block_ngram: int = flag(3, "Never say a run of this many tokens twice. -1 turns it off.", low=-1)
    beam_context_block_ngram: int = flag(-1, "Never repeat a run of this many tokens from the last exchange.", low=-1)
    temperature: float = flag(1.0, "Flattens (above 1) or sharpens what is sampled from.", low=0.01)
    topk: int = flag(10, "How many tokens --inference topk and consensus sample among.", low=1)
    topp: float = flag(0.9, "The probability mass that --inference nucleus samples from.", low=0, high=1)
    consensus_samples: int = flag(16, "How many samples --inference consensus and guided draw.", low=1, high=256)
    consensus_floor: float = flag(0.03, "It samples no token under this share of the likeliest one's.", low=0, high=1)
    consensus_knowledge: float = flag(
        0.0, "The knowledge's own say in the consensus, against 1 for all samples.", low=0
    )
    guide_weight: float = flag(12.0, "What --inference guided pays for an expected word.", low=0, high=15)
    decode_seed: int = flag(0, "Seeds all sampling at inference, together with the turn's own input.")
    num_candidates: int = flag(1, "Above 1, also give this many replies as text_candidates.", low=1, high=256)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.beam_min_length > self.beam_max_length:
            raise KgError(
                f"--beam-min-length {self.beam_min_length} is above --beam-max-length {self.beam_max_length}."
            )

    def describe(self) -> str:
        """The search, and each of its flags that is not at its default."""
        method = f"beam {self.beam_size}" if self.inference == "beam" else self.inference
        named = DecodingSettings(self.inference, self.beam_size) if method != "guided" else DecodingSettings(method)
        changed = self.as_dict().items() - named.as_dict().items()
        return " ".join([method, *(f"{flag_name(name)} {value}" for name, value in sorted(changed))])
