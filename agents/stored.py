"""An agent that builds its model from flags or from a model file, and saves it."""

import os
from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import torch
from parlai.core.build_data import modelzoo_path
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.utils import logging

from parlai_kg import checkpoint
from parlai_kg.agents.descending import DescendingAgent
from parlai_kg.agents.dictionary import Dictionary, new_tokenizer
from parlai_kg.corpora.partitions import partitions
from parlai_kg.distributed import share_weights
from parlai_kg.errors import KgError
from parlai_kg.files import atomic
from parlai_kg.flags import Flags, flag_name
from parlai_kg.knowledge.settings import LOCAL_FLAGS
from parlai_kg.models.base import Generator
from parlai_kg.text.tokenizer import Tokenizer
from parlai_kg.word_vectors import VectorSettings, load_vectors


class StoredAgent(DescendingAgent):
    kind: ClassVar[str]
    """The agent's `-m` name."""
    config_class: ClassVar[type[Flags]]
    adjustable: ClassVar[tuple[str, ...]] = ("dropout",)
    """The fields of the configuration that a flag may change in a stored model."""
    keeps_best = True
    """See `patches.training.keep_the_best`."""
    SHARED: ClassVar[tuple[str, ...]] = ("tokenizer", "config", "trained", "optimizer", "scheduler")

    model: Generator
    config: Any

    @abstractmethod
    def build_model(self, architecture: dict[str, Any] | None = None) -> Generator: ...

    def architecture(self) -> dict[str, Any] | None:
        """What `build_model` needs beside `self.config` to build this model again with no download."""
        return None

    def new_tokenizer(self) -> Tokenizer:
        return new_tokenizer(self.opt)

    @staticmethod
    def dictionary_class() -> type:
        return Dictionary

    def build_dictionary(self) -> Dictionary:
        return Dictionary(self.opt)

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        cls.config_class.add_to(parser, f"{cls.kind} model")
        VectorSettings.add_to(parser, "Word vectors")
        parser.set_defaults(optimizer="adam", lr_scheduler="none", gradient_clip=5.0, validation_metric="ppl")
        return parser

    @classmethod
    def upgrade_opt(cls, opt_from_disk: Opt) -> Opt:
        """ParlAI then fills these in from the command line, whatever the .opt file said."""
        for name in (*LOCAL_FLAGS, "datatype"):  # With training's, `eval_model` would load every optimiser.
            opt_from_disk.pop(name, None)
        opt_from_disk["dict_file"] = os.devnull  # Or ParlAI warns that it is missing.
        return opt_from_disk

    def __init__(self, opt: Opt, shared: dict[str, Any] | None = None) -> None:
        if opt.get("fp16"):
            raise KgError("--fp16 is not supported. Use --precision bf16.")
        if opt.get("ddp_backend", "ddp") != "ddp":
            raise KgError(f"--ddp-backend {opt['ddp_backend']} is not supported by -m {self.kind}. Leave the flag out.")
        if shared:
            self.opt = shared["opt"]
            for name, value in shared["kg"].items():
                setattr(self, name, value)
        super().__init__(opt, shared)
        if not shared:
            self.opt.update({name: value for name, value in self.typed.items() if name in LOCAL_FLAGS})
            self.criterion = None
            self._open()

    @property
    def typed(self) -> dict[str, Any]:
        """The flags that the command line and its presets set."""
        return self.opt.get("override") or {}

    def share(self) -> dict[str, Any]:
        return {**super().share(), "kg": {name: getattr(self, name) for name in self.SHARED if hasattr(self, name)}}

    def _open(self) -> None:
        if (model_file := self.opt.get("model_file")) and (model_file.endswith("/") or Path(model_file).is_dir()):
            raise KgError(f"-mf {model_file} is a folder. Name a file, such as {Path(model_file, 'model')}.")
        if self.opt.get("init_model") and not self._source():
            raise KgError(f"--init-model {self.opt['init_model']} does not exist.")
        source, training = self._source(), self._should_initialize_optimizer()
        resuming = training and source in (self.opt.get("model_file"), f"{self.opt.get('model_file')}.checkpoint")
        stored = (
            checkpoint.load(source, "model", "trained", *["training", "progress", "origin"] * resuming)
            if source
            else {}
        )
        self.trained: dict[str, Any] = stored.get("trained", {"kg_settings": {}, "kg_partitions": []})
        self.progress: dict[str, Any] = stored.get("progress", {})  # The training loop's counts.
        self.origin = self._origin(stored.get("origin"))
        if self.opt.get("seed") is not None:  # ParlAI seeds only after the weights are drawn.
            torch.manual_seed(self.opt["seed"])
        self.model = self._restore(stored["model"], str(source)) if source else self.new_model()
        self.opt.update(self.config.as_dict(), tokenizer=self.tokenizer.name)
        self.model.to("cuda" if self.use_cuda else "cpu")
        share_weights(self.model)
        if training:
            self.prepare_training(stored.get("training", {}))

    def _origin(self, stored: dict[str, Any] | None) -> dict[str, Any]:
        """Where the run began. The same command resumes it, but another `--init-model` would be passed over."""
        typed = self.typed.get("init_model")
        start = typed and str(Path(modelzoo_path(self.opt["datapath"], typed)).resolve())
        own = Path(self.opt.get("model_file") or "").resolve()
        if stored and start and start not in (stored["init_model"], str(own), f"{own}.checkpoint"):
            raise KgError(
                f"-mf {self.opt['model_file']} exists, and did not start from --init-model {typed}. "
                "Name a new -mf, or leave --init-model out to resume it."
            )
        return stored or {"init_model": start}

    def _source(self) -> str | None:
        """The file to load: a resumed run's checkpoint, the model file, or the model to fine-tune."""
        model_file, init_model = self.opt.get("model_file"), self.opt.get("init_model")
        resumed = self.opt.get("load_from_checkpoint") and init_model == f"{model_file}.checkpoint"
        choices = [init_model] if resumed else [model_file, init_model]
        return next((path for path in choices if path and Path(path).exists()), None)

    def new_model(self) -> Generator:
        self.config = self.config_class.read(self.opt)
        self.tokenizer = self.new_tokenizer()
        path = self.opt.get("word_vectors") if self.typed.get("embedding_type") != "random" else None
        if not path:
            if self.opt["embedding_type"] != "random":
                raise KgError(f"--embedding-type {self.opt['embedding_type']}: name the vectors with --word-vectors.")
            return self.build_model()
        pieces = self.tokenizer.backend.get_vocab()
        vectors = load_vectors(path, pieces)
        found = {index: torch.tensor(vectors[piece]) for piece, index in pieces.items() if piece in vectors}
        if not found:
            raise KgError(f"--word-vectors {path} has none of the vocabulary's words.")
        table = torch.stack(list(found.values()))
        self.config = replace(self.config, embedding_size=table.shape[1])
        model = self.build_model()
        model.embedding.weight.data[list(found)] = table
        model.embedding.requires_grad_(not self.opt["embedding_type"].endswith("fixed"))
        logging.info(f"{len(found)} of {len(pieces)} embeddings start from {path}, so their size is {table.shape[1]}.")
        return model

    def _restore(self, stored: dict[str, Any], source: str) -> Generator:
        if stored["kind"] != self.kind:
            raise KgError(f"{source} holds a {stored['kind']} model, not {self.kind}.")
        config = stored["config"]
        for name, value in self.typed.items():
            from_vectors = name == "embedding_size" and self.opt.get("word_vectors")
            if name in config and value != config[name] and name not in self.adjustable and not from_vectors:
                raise KgError(
                    f"{flag_name(name)} {value}: {source} was built with {config[name]}. "
                    "Leave the flag out, or train a new model under another -mf."
                )
        self.config = self.config_class.read({name: self.typed.get(name) for name in self.adjustable}, config)
        self.tokenizer = Tokenizer(**stored["tokenizer"])
        model = self.build_model(stored["architecture"])
        model.load_state_dict(stored["weights"])
        model.embedding.requires_grad_(not self.opt["embedding_type"].endswith("fixed"))
        return model

    def trained_parameters(self) -> list[torch.nn.Parameter]:
        """Those of ParlAI's own optimiser."""
        return list(self.model.parameters())

    def prepare_training(self, state: dict[str, Any]) -> None:
        """`state` is what `training_state` gave, or empty for a new run."""
        saved = state.get("optimizer")
        fresh = self.init_optim(self.trained_parameters(), saved, state.get("optimizer_type"))
        group = self.optimizer.param_groups[0]
        if saved and state["learningrate"] != self.opt["learningrate"]:  # Loading the state put the old rate back.
            fresh, group["lr"], group["initial_lr"] = True, self.opt["learningrate"], self.opt["learningrate"]
        rate = group["lr"]
        self.build_lr_scheduler(state, hard_reset=bool(fresh))
        if saved and not fresh:  # Building a scheduler sets its first rate.
            group["lr"] = rate
        self._number_training_updates = state.get("number_training_updates", 0)
        self.resume_random(state)

    def training_state(self) -> dict[str, Any]:
        state = {name: value for name, value in self.state_dict().items() if name != "model"}
        return {**state, "learningrate": self.opt["learningrate"], **self.random_state()}

    def note_training(self, settings: list[dict[str, Any]]) -> None:
        """Called before each training step, with the settings of its turns."""
        self.seed_step()
        latest = {setting["task"]: setting for setting in settings}
        if any(self.trained["kg_settings"].get(task) != setting for task, setting in latest.items()):
            self.trained["kg_settings"] = {**latest, **self.trained["kg_settings"], **latest}  # The newest first.
        self.trained["kg_partitions"] = sorted(partitions({**self.opt, **self.trained}))

    def parts(self, path: str) -> dict[str, Any]:
        """What is stored at `path`, which is the model file or its checkpoint."""
        model = {
            "kind": self.kind,
            "config": self.config.as_dict(),
            "architecture": self.architecture(),
            "tokenizer": {"name": self.tokenizer.name, "definition": self.tokenizer.definition},
            "weights": self.model.state_dict(),
        }
        parts = {"model": model, "trained": self.trained}
        if hasattr(self, "optimizer"):
            parts |= {"training": self.training_state(), "progress": self.progress, "origin": self.origin}
        return parts

    def save(self, path: str | None = None) -> None:
        path = path or self.opt.get("model_file")
        if not path:
            return
        checkpoint.save(path, self.parts(path))
        with atomic(f"{path}.opt", sole_writer=True) as draft:
            Opt({name: value for name, value in self.opt.items() if name not in LOCAL_FLAGS}).save(str(draft))
