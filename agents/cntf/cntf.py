"""`-m cntf`"""

from typing import Any

from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser

from parlai_kg.agents.grounded import GroundedAgent
from parlai_kg.models.allocation import tune_allocation
from parlai_kg.models.cntf.config import SCRATCH, CntfConfig
from parlai_kg.models.cntf.encoder import PretrainedEncoder
from parlai_kg.models.cntf.model import Cntf
from parlai_kg.text.tokenizer import Tokenizer


class CntfAgent(GroundedAgent):
    kind = "cntf"
    config_class = CntfConfig
    adjustable = ("dropout", "window")

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        parser.set_defaults(learningrate=5e-4)
        return parser

    def new_tokenizer(self) -> Tokenizer:
        """A pretrained encoder reads only its own subwords."""
        return super().new_tokenizer() if self.config.encoder == SCRATCH else Tokenizer.pretrained(self.config.encoder)

    def build_model(self, architecture: dict[str, Any] | None = None) -> Cntf:
        tune_allocation()
        return Cntf(self.config, len(self.tokenizer), architecture)

    def architecture(self) -> dict[str, Any] | None:
        encoder = self.model.encoder
        return encoder.bert.config.to_dict() if isinstance(encoder, PretrainedEncoder) else None
