"""What CNTF and the dual-WGAN chatbot share as agents: reading turns, scoring them, and replying."""

import weakref
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import cycle
from typing import Any, ClassVar, NamedTuple

import torch
from parlai.core.message import Message
from parlai.core.metrics import AverageMetric
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.core.torch_agent import Batch, Output
from parlai.core.torch_generator_agent import PPLMetric
from parlai.utils import logging

from parlai_kg.agents.history import History
from parlai_kg.agents.settings import LONGEST_TEXT, RunSettings
from parlai_kg.agents.stored import StoredAgent
from parlai_kg.conceptnet.indexing import default_path
from parlai_kg.decoding.books import Hypothesis
from parlai_kg.decoding.search import candidates, search, seeded
from parlai_kg.decoding.settings import DecodingSettings
from parlai_kg.distributed import mean_over_ranks
from parlai_kg.errors import KgError
from parlai_kg.knowledge.citing import citation, drawn_on
from parlai_kg.knowledge.grounding import Grounder
from parlai_kg.knowledge.messages import label_of, reply_of, topic_of
from parlai_kg.knowledge.settings import KnowledgeSettings, add_knowledge_flags, stored_setting
from parlai_kg.models.base import Scored, Tokens, Turn
from parlai_kg.text.readable import Span
from parlai_kg.text.turns import TurnEncoder, TurnText
from parlai_kg.triples.settings import TripleSettings


class Example(NamedTuple):
    """One row of a batch. Workers make these, and the process with the model adds what earlier turns carry."""

    text: TurnText
    turn: Turn
    label: Tokens | None
    setting: dict[str, Any]
    conversation: str
    first: bool
    last: bool


class GroundedAgent(StoredAgent):
    SHARED = (*StoredAgent.SHARED, "run", "decoding", "encoder", "grounder", "carried")
    encoder_class: ClassVar[type[TurnEncoder]] = TurnEncoder
    carries: ClassVar[bool] = True
    """Whether the model keeps a state from one turn to the next."""

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        RunSettings.add_to(parser, "Running")
        DecodingSettings.add_to(parser, "Decoding")
        add_knowledge_flags(parser)
        parser.set_defaults(text_truncate=200, label_truncate=200)
        flags = parser._option_string_actions
        if "--display-add-fields" in flags and "--num-examples" not in flags:  # `display_model` would turn verbose.
            parser.set_defaults(display_add_fields="source")
        return parser

    @classmethod
    def upgrade_opt(cls, opt_from_disk: Opt) -> Opt:
        opt_from_disk.pop("skip_generation", None)
        return super().upgrade_opt(opt_from_disk)

    def __init__(self, opt: Opt, shared: dict[str, Any] | None = None) -> None:
        super().__init__(opt, shared)
        self.id = self.kind.replace("/", "_")  # `self_chat` makes a file name of it.
        if not shared:
            if self.opt["use_reply"] == "none":
                raise KgError("--use-reply none is not supported. Use label or model.")
            self.opt["skip_generation"] = self.typed.get("skip_generation", self.opt.get("skip_generation"))
            self.run, self.decoding = RunSettings.read(self.opt), DecodingSettings.read(self.opt)
            if self.precision == "fp16-weights":
                self.model.halve_weights()
            self.encoder = self._turn_encoder()
            self.grounder = self._grounder()
            self.carried: dict[str, Any] = {}
        sentences = self.run.chat_sentences if self.opt.get("interactive_mode") else None
        self.history = History(self.grounder, self.remembered, sentences)
        weakref.finalize(self.history, self.carried.pop, self.history.key, None)

    @property
    def remembered(self) -> int:
        """How many utterances the model reads."""
        return 2

    @property
    def triples_optional(self) -> bool:
        """Whether the model was trained to do without them."""
        return False

    def voice(self, task: str) -> str:
        return "assistant"

    def build_history(self) -> None:
        """Ours is made later, when the model file's settings are known."""

    def _turn_encoder(self) -> TurnEncoder:
        given = self.typed.get("truncate")
        text, label = (self.typed.get(name, given) or self.opt[name] for name in ("text_truncate", "label_truncate"))
        for name, limit in (("--text-truncate", text), ("--label-truncate", label)):
            if not limit or not 2 <= limit <= LONGEST_TEXT:
                raise KgError(f"{name} must be from 2 to {LONGEST_TEXT}, not {limit}.")
        self.opt.update(text_truncate=text, label_truncate=label)
        return self.encoder_class(self.tokenizer, text, self.run.knowledge_truncate, label)

    def _grounder(self) -> Grounder:
        """For turns that come with no knowledge chosen: live chat, and teachers that are not ours."""
        layers = [self.opt, stored_setting(self.trained, self.opt.get("task") or "")]
        if not self.opt.get("interactive_mode"):
            return Grounder(*layers)
        mode = KnowledgeSettings.read(*layers).knowledge
        live = {"knowledge": "none" if mode == "none" else "select", "triple_scope": "past"}
        asked = self.typed.get("triples") or TripleSettings.read(*layers).graph != "conceptnet"
        if self.triples_optional and not asked and not default_path().exists():
            logging.warning("Chatting without triples: there is no ConceptNet index (parlai-kg conceptnet build).")
            live["triples"] = "none"
        grounder = Grounder(live, *layers)
        if grounder.triple_settings.triples != "none":
            grounder.builder.start().triples()  # A missing index is better found before the user has typed.
            logging.info(f"Chatting with triples from the graph {grounder.triple_settings.graph}.")
        if mode != "none" and not grounder.documents:
            logging.warning("No --documents were given, so the model has no knowledge to draw on.")
        return grounder

    @property
    def setting(self) -> dict[str, Any]:
        """The agent's half of what travels with a figure."""
        return {
            "tokenizer": f"{self.tokenizer.name} ({len(self.tokenizer)})",
            "decoding": self.decoding.describe(),
            "precision": self.precision,
            "trained": self.trained["kg_settings"],
        }

    @property
    def precision(self) -> str:
        return self.run.arithmetic(self.use_cuda)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.model.device.type, torch.bfloat16, enabled=self.precision == "bf16")

    def observe(self, observation: Message) -> Message:
        if "sources" in observation:  # Another of our agents spoke, as in `self_chat`. What it read is not for us.
            observation = Message({name: observation[name] for name in ("id", "text", "episode_done")})
        elif observation.get("id") == "context" and self._lacks_a_subject:
            topic = next(self._subjects)
            opening = observation["text"] and f"Let's talk about {topic}."
            observation = Message({**observation, "text": opening, "chosen_topic": topic})
        return super().observe(observation)

    @property
    def _lacks_a_subject(self) -> bool:
        """`self_chat` opens with "Hi!", from which two models would never reach their documents."""
        seeded = self.opt.get("seed_messages_from_task") or self.opt.get("seed_messages_from_file")
        return "selfchat_max_turns" in self.opt and bool(self.grounder.documents) and not seeded

    @cached_property
    def _subjects(self) -> Iterator[str]:
        """One for each chat, and the same on both sides."""
        return cycle(dict.fromkeys(each.title or each.text for each in self.grounder.documents or ()))

    def vectorize(self, obs: Message, history: History, **_: Any) -> Message:
        if obs.is_padding() or obs.get("text") is None:
            return obs
        label = label_of(obs)
        if label is not None and not history.answered and not self.opt.get("interactive_mode"):
            self._check_flags_against(obs)
        setting = obs.get("kg_setting") or {"task": obs.get("id", ""), **self.grounder.setting()}
        text = history.next_turn(obs)._replace(topic=topic_of(obs), voice=self.voice(setting["task"]))
        example = Example(
            text=text,
            turn=self.encoder.turn(text),
            label=None if label is None else self.encoder.reply(label),
            setting=setting,
            conversation=history.key,
            first=not history.answered,
            last=bool(obs.get("episode_done")),
        )
        obs.force_set("kg_example", example)
        obs.force_set("text_vec", example.turn.dialogue)  # Dynamic batching sorts by these two lengths.
        if example.label:
            obs.force_set("labels_vec" if "labels" in obs else "eval_labels_vec", example.label)
        return obs

    def _check_flags_against(self, obs: Message) -> None:
        """Refuse what a stock teacher cannot give, as our own teachers do."""
        mode = self.typed.get("knowledge")
        if mode in ("select", "oracle") and not (
            "selected_knowledge" in obs or self.grounder.documents or reply_of(obs).candidates
        ):
            raise KgError(f"--knowledge {mode} needs candidates, and {obs.get('id')} has none. Give --documents.")
        if self.typed.get("triple_scope") == "whole-dialogue" and "triples" not in obs:
            raise KgError("--triple-scope whole-dialogue on a stock task needs --mutators kg_triples.")

    def batchify(self, obs_batch: Sequence[Message], sort: bool = False) -> Batch:
        rows = [row for row, obs in enumerate(obs_batch) if obs and "kg_example" in obs]
        return Batch(
            batchsize=len(rows),
            is_training=any("labels_vec" in obs_batch[row] for row in rows),
            valid_indices=torch.tensor(rows, dtype=torch.long),
            examples=[obs_batch[row]["kg_example"] for row in rows],
        )

    def self_observe(self, self_message: Message) -> None:
        super().self_observe(Message({"text": "", **self_message}))  # A worker never sees the model's reply.

    def turns(self, examples: Sequence[Example]) -> list[Turn]:
        carried = (None if example.first else self.carried.get(example.conversation) for example in examples)
        turns = (replace(example.turn, carried=state) for example, state in zip(examples, carried, strict=True))
        return [seeded(turn, self.decoding.decode_seed) for turn in turns]

    def carry(self, example: Example, state: Any) -> None:
        if example.last:
            self.carried.pop(example.conversation, None)
        else:
            self.carried[example.conversation] = state

    def record_loss(self, examples: Sequence[Example], scored: Scored) -> None:
        """`scored` has a row for each example with a label."""
        found = zip(scored.nll.tolist(), scored.mask.sum(1).tolist(), strict=True)
        totals = [next(found) if example.label else (0.0, 0) for example in examples]
        self.record_local_metric("loss", [AverageMetric(*total) for total in totals])
        self.record_local_metric("ppl", [PPLMetric(*total) for total in totals])
        cut = [example.label is not None and example.label[-1] != self.tokenizer.end for example in examples]
        self.record_local_metric("ltrunc", AverageMetric.many(cut))

    def train_step(self, batch: Batch) -> None:
        examples = [example for example in batch.examples if example.label]
        self.note_training([example.setting for example in examples])
        self.model.train()
        scored = self.learn(self.turns(examples), [example.label for example in examples])
        self.record_loss(batch.examples, scored)
        for example, state in zip(examples, scored.carried, strict=True):
            self.carry(example, state)

    def learn(self, turns: list[Turn], labels: list[Tokens]) -> Scored:
        self.zero_grad()
        with self.autocast():
            scored = self.model.score(turns, labels)
        self.descend(scored)
        return scored

    def descend(self, scored: Scored) -> None:
        self.backward(scored.nll.sum() / mean_over_ranks(scored.mask.sum()))
        self.update_params()

    def eval_step(self, batch: Batch) -> Output | None:
        examples: list[Example] = batch.examples
        if not examples:
            return None
        self.model.eval()
        turns = self.turns(examples)
        labelled = [(example, turn) for example, turn in zip(examples, turns, strict=True) if example.label]
        with self.autocast():
            if labelled:
                scored = self.model.score([turn for _, turn in labelled], [e.label or () for e, _ in labelled])
                self.record_loss(examples, scored)
                for (example, _), state in zip(labelled, scored.carried, strict=True):
                    self.carry(example, state)
            if self.run.skip_generation and len(labelled) == len(examples):
                return None
            return self._reply(examples, turns)

    def _reply(self, examples: list[Example], turns: list[Turn]) -> Output:
        best = [replies[0] for replies in search(self.model, turns, self.tokenizer, self.decoding)]
        spans = [self._spans(reply, example) for reply, example in zip(best, examples, strict=True)]
        output = Output(
            text=["".join(span.text for span in each) for each in spans],
            cut_off=[reply.tokens[-1] != self.tokenizer.end for reply in best],
        )
        if not all("split" in example.setting for example in examples):  # No teacher of ours has shown these.
            output["selected_knowledge"] = [list(example.text.knowledge) for example in examples]
            read = zip(output.text, (example.text for example in examples), strict=True)
            cited = [drawn_on(reply, text.utterances[-1], text.cited) for reply, text in read]
            output["sources"] = [[each._asdict() for each in sentences] for sentences in cited]
            output["source"] = [citation(sentences) or "none" for sentences in cited]
            output["triples"] = [[list(triple) for triple in example.text.triples] for example in examples]
        enters_history = [not example.label or self.opt["use_reply"] == "model" for example in examples]
        if self.run.token_origins or (self.carries and any(enters_history)):
            scored = self.model.score(turns, [reply.tokens for reply in best])
            for example, state, enters in zip(examples, scored.carried, enters_history, strict=True):
                if enters:
                    self.carry(example, state)
            if self.run.token_origins:
                heads = zip(spans, scored.by_head.argmax(-1).tolist(), strict=True)
                output["token_origins"] = [[[s.text, self.model.heads[h[s.token]]] for s in each] for each, h in heads]
        if self.decoding.num_candidates > 1:
            output["text_candidates"] = [
                ["".join(span.text for span in self._spans(reply, example)) for reply in replies]
                for replies, example in zip(
                    candidates(self.model, turns, self.tokenizer, self.decoding), examples, strict=True
                )
            ]
        return output

    def _spans(self, reply: Hypothesis, example: Example) -> list[Span]:
        tokens = [token for token in reply.tokens[1:] if token != self.tokenizer.end]
        return self.encoder.spans(tokens, example.text)
