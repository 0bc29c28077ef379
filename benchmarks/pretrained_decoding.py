"""Our search against `transformers`' `generate`: the same weights, prompts, search and precision.

python benchmarks/pretrained_decoding.py [--backbone NAME] [--turns N] [--precision bf16|fp32|fp16-weights]

The backbone is taken as it is, under untrained adapters and heads, which cost what trained ones do. Replies to
CMU_DoG's validation turns are held to 24 tokens, so that both sides do the same work.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from parlai.core.params import ParlaiParser
from parlai.core.teachers import create_task_agent_from_taskname
from transformers import AutoModelForSeq2SeqLM

from parlai_kg.agents.settings import RunSettings
from parlai_kg.decoding.search import search
from parlai_kg.decoding.settings import DecodingSettings
from parlai_kg.knowledge.messages import selected_of
from parlai_kg.metrics.overlap import f1
from parlai_kg.metrics.text import Text
from parlai_kg.models.base import Turn
from parlai_kg.models.packing import length_mask, pad
from parlai_kg.models.pretrained.backbones import folder_of
from parlai_kg.models.pretrained.config import PretrainedConfig
from parlai_kg.models.pretrained.model import PretrainedCntf
from parlai_kg.text.prompts import PromptEncoder
from parlai_kg.text.tokenizer import Tokenizer
from parlai_kg.text.turns import TurnText

TOKENS = 24
CASES = (("Greedy, one turn", 1, 1), ("Beam 4, one turn", 4, 1), ("Beam 4, 32 turns at once", 4, 32))
Decoder = Callable[[Sequence[Turn], int], list[Sequence[int]]]


def validation_turns(tokenizer: Tokenizer, count: int) -> tuple[list[Turn], list[str]]:
    opt = ParlaiParser(True, True).parse_args(["-t", "kg_cmu_dog", "-dt", "valid", "--selector", "tfidf"])
    teacher, encoder = create_task_agent_from_taskname(opt)[0], PromptEncoder(tokenizer, 128, 200, 64)
    messages = [teacher.act() for _ in range(7 * count)][::7]
    texts = [TurnText([m["text"]], triples=m["triples"], cited=selected_of(m), voice="viewer") for m in messages]
    return [encoder.turn(text) for text in texts], [message["eval_labels"][0] for message in messages]


def decoders(backbone: str, tokenizer: Tokenizer, precision: str) -> dict[str, Decoder]:
    """`generate` has no fp16-weights, and runs in fp32 against it."""
    dtype = RunSettings(precision).dtype(cuda=False)
    model = PretrainedCntf(PretrainedConfig(backbone=backbone), dtype).eval()
    if precision == "fp16-weights":
        model.halve_weights()
    for head in (model.dialogue, model.knowledge, model.triples):
        head.gate.bias.data.fill_(-200)  # They run, but change nothing.
    peer = AutoModelForSeq2SeqLM.from_pretrained(backbone, dtype=dtype).eval()
    settings = DecodingSettings(beam_min_length=TOKENS, beam_max_length=TOKENS)

    def ours(turns: Sequence[Turn], width: int) -> list[Sequence[int]]:
        return [found[0].tokens for found in search(model, turns, tokenizer, replace(settings, beam_size=width))]

    def theirs(turns: Sequence[Turn], width: int) -> list[Sequence[int]]:
        prompts = [[*model.backbone.shape.lead, *turn.knowledge, *turn.dialogue] for turn in turns]
        return peer.generate(
            input_ids=pad(prompts, peer.device),
            attention_mask=length_mask([len(prompt) for prompt in prompts], peer.device).long(),
            num_beams=width,
            min_new_tokens=TOKENS,
            max_new_tokens=TOKENS,
            no_repeat_ngram_size=settings.beam_block_ngram,
            suppress_tokens=[token for token in (*tokenizer.unspeakable, tokenizer.unknown) if token is not None],
            forced_bos_token_id=None,
            forced_eos_token_id=None,
        ).tolist()

    return {"ours": ours, "generate": theirs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backbone", default=PretrainedConfig().backbone)
    parser.add_argument("--turns", type=int, default=96, help="In batches. An eighth of them go one at a time.")
    parser.add_argument(
        "--precision", choices=("bf16", "fp32", "fp16-weights"), default=RunSettings().arithmetic(cuda=False)
    )
    args = parser.parse_args()
    tokenizer = Tokenizer.pretrained(str(folder_of(args.backbone)))
    turns, labels = validation_turns(tokenizer, args.turns)
    sides = decoders(args.backbone, tokenizer, args.precision)
    print(f"{args.backbone}, {args.precision}, {torch.get_num_threads()} threads\n")
    print("| Search | Ours, ms a turn | `generate` | Ratio | F1, ours | F1, `generate` |\n|---|---|---|---|---|---|")
    for name, width, size in CASES:
        count = len(turns) if size > 1 else len(turns) // 8
        seconds, scores = dict.fromkeys(sides, 0.0), dict.fromkeys(sides, 0.0)
        for decode in sides.values():
            decode(turns[-size:], width)
        for start in range(0, count, size):
            for side, decode in sides.items():  # By turns, so that a busy moment slows both.
                began = time.perf_counter()
                replies = decode(turns[start : start + size], width)
                seconds[side] += time.perf_counter() - began
                pairs = zip(replies, labels[start:], strict=False)
                scores[side] += sum(f1(Text(tokenizer.plain(reply)).words, Text(label).words) for reply, label in pairs)
        times = " | ".join(f"{1000 * each / count:.0f}" for each in seconds.values())
        quality = " | ".join(f"{100 * each / count:.1f}" for each in scores.values())
        print(f"| {name} | {times} | {seconds['generate'] / seconds['ours']:.1f} | {quality} |", flush=True)


if __name__ == "__main__":
    main()
