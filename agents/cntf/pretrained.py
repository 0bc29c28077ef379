"""`-m cntf/pretrained`"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from parlai.core.build_data import modelzoo_path
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser

from parlai_kg.agents.grounded import GroundedAgent
from parlai_kg.agents.settings import RunSettings
from parlai_kg.checkpoint import stored_options
from parlai_kg.errors import KgError
from parlai_kg.flags import Flags, flag
from parlai_kg.models.pretrained.backbones import folder_of
from parlai_kg.models.pretrained.config import PretrainedConfig
from parlai_kg.models.pretrained.model import PretrainedCntf
from parlai_kg.text.prompts import TASK_VOICES, VOICES, PromptEncoder
from parlai_kg.text.tokenizer import Tokenizer

ADAPTER_RATE, FINE_TUNING_RATE, FULL_RATE = 2e-3, 5e-4, 5e-5


@dataclass(frozen=True)
class VoiceSettings(Flags):
    voice: str | None = flag(
        None,
        "Whom to speak as: an assistant, who keeps to its knowledge, or a speaker of Wizard of Wikipedia or CMU_DoG. "
        "Unset, it is the task's. Not stored with the model.",
        choices=tuple(VOICES),
    )


def _default_rate(opt: Mapping[str, Any]) -> float:
    tuned = stored_options(modelzoo_path(opt.get("datapath"), opt.get("init_model")))
    if tuned.get("adapter_rank", opt.get("adapter_rank")) == 0:
        return FULL_RATE
    return FINE_TUNING_RATE if tuned else ADAPTER_RATE


class PretrainedAgent(GroundedAgent):
    kind = "cntf/pretrained"
    config_class = PretrainedConfig
    adjustable = ("backbone", "context_size", "dropout", "triple_dropout")
    encoder_class = PromptEncoder
    carries = False

    model: PretrainedCntf

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        VoiceSettings.add_to(parser, "Running")
        # T5 spells "don't" in three tokens, and a reply may need it twice.
        parser.set_defaults(gradient_clip=1.0, inference="consensus", beam_max_length=64, beam_block_ngram=6)
        if "--num-epochs" in parser._option_string_actions:
            parser.set_defaults(learningrate=_default_rate(partial_opt or {}), batchsize=16)
        return parser

    @property
    def remembered(self) -> int:
        return self.config.context_size

    @property
    def triples_optional(self) -> bool:
        return self.config.triple_dropout > 0

    def voice(self, task: str) -> str:
        chosen = VoiceSettings.read(self.typed).voice
        task = "self_chat" if "selfchat_max_turns" in self.opt else task
        return chosen or TASK_VOICES.get(task.split(":")[0], "assistant")

    def new_tokenizer(self) -> Tokenizer:
        if self.opt.get("word_vectors") and self.typed.get("embedding_type") != "random":
            raise KgError("--word-vectors can serve only the metrics here. Add --embedding-type random.")
        definition = json.loads(Tokenizer.pretrained(str(folder_of(self.config.backbone))).definition)
        return Tokenizer(self.config.backbone, json.dumps(definition, separators=(",", ":"), ensure_ascii=False))

    def build_model(self, architecture: dict[str, Any] | None = None) -> PretrainedCntf:
        return PretrainedCntf(self.config, RunSettings.read(self.opt).dtype(self.use_cuda), architecture)

    def architecture(self) -> dict[str, Any]:
        return self.model.architecture

    def parts(self, path: str) -> dict[str, Any]:
        """Adapters are to be passed around, so only a .checkpoint holds the optimiser and the weights in full."""
        parts = super().parts(path)
        if self.config.adapter_rank and not path.endswith(".checkpoint"):
            parts.pop("training", None)
            parts["model"]["weights"] = {name: weight.half() for name, weight in parts["model"]["weights"].items()}
        return parts
