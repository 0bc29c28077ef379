"""Our tokenizer, in the place of ParlAI's dictionary."""

from collections.abc import Iterator
from dataclasses import dataclass

from parlai.core.agents import Agent
from parlai.core.message import Message
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.core.worlds import create_task

from parlai_kg.distributed import gather
from parlai_kg.errors import KgError
from parlai_kg.flags import Flags, flag
from parlai_kg.knowledge.messages import label_of, strings, user_text
from parlai_kg.logs import unlogged
from parlai_kg.text.tokenizer import LEARNED, Tokenizer


@dataclass(frozen=True)
class TokenizerSettings(Flags):
    tokenizer: str = flag(
        "google-bert/bert-base-uncased",
        f"Whose subwords to use: a model's name or folder, or {LEARNED} to learn them from the training set.",
    )
    vocab_size: int = flag(8000, f"The most subwords that --tokenizer {LEARNED} keeps.", low=200, high=500_000)


class Dictionary:
    """The little that `TorchAgent` and `train_model` ask of a dictionary. The real one is in the model file."""

    null_token = start_token = end_token = ""

    def __init__(self, opt: Opt) -> None:
        pass

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        TokenizerSettings.add_to(parser, "Vocabulary")
        return parser

    def is_prebuilt(self) -> bool:
        return True

    def __getitem__(self, token: str) -> int:
        return 0


def new_tokenizer(opt: Opt) -> Tokenizer:
    settings = TokenizerSettings.read(opt)
    if settings.tokenizer != LEARNED:
        return Tokenizer.pretrained(settings.tokenizer)
    if not opt.get("task") or opt.get("interactive_mode"):
        raise KgError(f"--tokenizer {LEARNED} needs a task to learn from. Train a model, and name it with -mf.")
    texts: dict[str, None] = {}
    for message in training_messages(opt):
        knowledge = strings(message.get("selected_knowledge", message.get("checked_sentence")))
        texts.update(dict.fromkeys([user_text(message, first=False), label_of(message) or "", *knowledge]))
    # All ranks take the first one's, since a stock teacher may draw its texts at random.
    return Tokenizer(LEARNED, gather(Tokenizer.learn(list(texts), settings.vocab_size).definition)[0])


def training_messages(opt: Opt) -> Iterator[Message]:
    """Each message of the training split once, and of no other."""
    once = {"datatype": "train:ordered:stream", "batchsize": 1, "num_workers": 0, "triples": "none"}
    with unlogged("setting:"):  # This pass has no triples, so its setting is not the run's.
        world = create_task(Opt({**opt, **once}), Agent(opt))
    for each in getattr(world, "worlds", [world]):
        teacher = each.get_task_agent()
        yield from (teacher.act() for _ in range(teacher.num_examples()))
