"""The teacher that all of our tasks share: dialogues in, messages with knowledge and triples out."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

from parlai.core.message import Message
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser
from parlai.utils import logging
from parlai.utils.data import DatatypeHelper

from parlai_kg.checkpoint import stored_options
from parlai_kg.dialogue import Dialogue, Sentence, Triple
from parlai_kg.errors import KgError
from parlai_kg.knowledge.grounding import Grounder, pool
from parlai_kg.knowledge.messages import NO_KNOWLEDGE, SILENCE
from parlai_kg.knowledge.settings import LISTING, add_knowledge_flags, other_graph, stored_setting
from parlai_kg.tasks.order import OrderedTeacher
from parlai_kg.tasks.scoring import Scoring
from parlai_kg.triples.corpus import UTTERANCES_A_WORKER


@dataclass(frozen=True)
class Corpus:
    """What a teacher shares with its copies."""

    dialogues: list[Dialogue]
    replies: list[list[int]]
    examples: int
    grounder: Grounder
    setting: dict[str, Any]
    scoring: Scoring
    _triples: dict[int, Sequence[Sequence[Triple]]] = field(default_factory=dict)
    _selected: dict[int, list[list[Sentence]]] = field(default_factory=dict)

    def build_triples(self, episodes: Iterable[int]) -> None:
        """Many dialogues at once are built on all cores."""
        if new := [episode for episode in episodes if episode not in self._triples]:
            self._triples.update(
                zip(new, self.grounder.builder.for_corpus([self.dialogues[n] for n in new]), strict=True)
            )

    def triples(self, episode: int) -> Sequence[Sequence[Triple]]:
        self.build_triples([episode])
        return self._triples[episode]

    def selected(self, episode: int) -> list[list[Sentence]]:
        """Each reply's sentences, chosen when the dialogue is first met."""
        if episode not in self._selected:
            dialogue = self.dialogues[episode]
            # Under `gold`, a reply that names no sentence gets none.
            marked = replace(dialogue, utterances=tuple(replace(u, used=u.used or ()) for u in dialogue.utterances))
            self._selected[episode] = self.grounder.for_dialogue(marked, self.triples(episode))
        return self._selected[episode]


class GroundedTeacher(OrderedTeacher, ABC):
    task: ClassVar[str]
    topic_in_text = False
    _wanted: Container[str] | None = None

    @property
    def scores_training_data(self) -> bool:
        """Whether the model is known to have been trained on this split's dialogues."""
        return False

    def provenance(self) -> dict[str, Any]:
        """What the task's name leaves unsaid about the data."""
        return {}

    @abstractmethod
    def read(self, split: str) -> list[Dialogue]: ...

    @abstractmethod
    def all_texts(self) -> Iterable[str]:
        """Every message of every split, for ParlAI's rare-word counts and nothing else."""

    @abstractmethod
    def defaults(self) -> dict[str, Any]:
        """The task's own values for the knowledge flags."""

    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        super().add_cmdline_args(parser, partial_opt)
        add_knowledge_flags(parser)
        Scoring.add_cmdline_args(parser)
        return parser

    def __init__(self, opt: Opt, shared: dict[str, Any] | None = None) -> None:
        self.id = self.task
        super().__init__(opt, shared)
        self.split = DatatypeHelper.fold(self.datatype)
        self.corpus: Corpus = shared["corpus"] if shared else self._load()
        few = 0 < int(opt.get("num_examples") or 0) <= UTTERANCES_A_WORKER  # `display_model` gives a string.
        if not (shared or few or opt.get(LISTING)):  # Otherwise each dialogue's triples wait until it is read.
            self.want(None)
        self.reset()

    def want(self, ids: Container[str] | None) -> None:
        """Give knowledge and triples to these dialogues alone, for a reader that lists all and scores a few."""
        self._wanted = ids
        self.corpus.build_triples(n for n, dialogue in enumerate(self.corpus.dialogues) if self._wants(dialogue))

    def _wants(self, dialogue: Dialogue) -> bool:
        return self._wanted is None or dialogue.id in self._wanted

    def share(self) -> dict[str, Any]:
        return {**super().share(), "corpus": self.corpus}

    @cached_property
    def stored(self) -> dict[str, Any]:
        """The options of the model being scored or resumed. ParlAI gives a teacher only the command line."""
        model_file = self.opt.get("model_file")
        return stored_options(model_file) or stored_options(model_file and f"{model_file}.checkpoint")

    def _load(self) -> Corpus:
        dialogues = [dialogue for dialogue in self.read(self.split) if dialogue.replies]
        grounder = self._grounder(dialogues)
        given = [d.utterances[position].triples is not None for d in dialogues for position in d.replies]
        setting = {"task": self.task, "split": self.split, **self.provenance(), **grounder.setting(given=any(given))}
        setting |= {"graph_fingerprint": None, "resolver": None} if all(given) else grounder.builder.provenance
        self._announce(setting)
        replies = [dialogue.replies for dialogue in dialogues]
        scoring = Scoring(self.opt, self.all_texts)
        return Corpus(dialogues, replies, len(given), grounder, setting, scoring)

    def _grounder(self, dialogues: list[Dialogue]) -> Grounder:
        """The command line wins, then the model's setting, then the task's."""
        stored = stored_setting(self.stored, self.task)
        has_gold = any(dialogue.has_gold for dialogue in dialogues)
        if stored.get("knowledge") == "gold" and not has_gold:
            del stored["knowledge"]
        documents = {"knowledge": "select"} if self.opt.get("documents") else {}
        grounder = Grounder(self.opt, documents, stored, self.defaults())
        has_candidates = grounder.documents or any(dialogue.has_candidates for dialogue in dialogues)
        if dialogues and grounder.mode in ("select", "oracle") and not has_candidates:
            raise KgError(
                f"--knowledge {grounder.mode} needs candidates, and the {self.split} split of {self.task} has none. "
                "Use --knowledge gold or none, or give --documents."
            )
        if dialogues and self.opt.get("knowledge") == "gold" and not has_gold:
            raise KgError(f"--knowledge gold: {self.task} marks no gold sentence. Use --knowledge select or none.")
        if grounder.documents and grounder.mode == "gold":
            raise KgError("--documents is not read under --knowledge gold. Use --knowledge select.")
        return grounder

    def _announce(self, setting: dict[str, Any]) -> None:
        logging.info("setting: " + ", ".join(f"{name}={value}" for name, value in setting.items()))
        if setting["saw_answer"]:
            logging.warning(
                "This setting shows the model the answer. Its scores do not compare with those that do not."
            )
        if graph := other_graph(self.stored, setting["graph_fingerprint"]):
            logging.warning(f"The model was trained on graph {graph}, and this is {setting['graph_fingerprint']}.")

    def num_episodes(self) -> int:
        return len(self.corpus.dialogues)

    def num_examples(self) -> int:
        return self.corpus.examples

    def get(self, episode_idx: int, entry_idx: int = 0) -> Message:
        corpus = self.corpus
        dialogue, replies = corpus.dialogues[episode_idx], corpus.replies[episode_idx]
        position = replies[entry_idx]
        reply, past = dialogue.utterances[position], dialogue.utterances[max(position - 1, 0) : position]
        lines = [dialogue.topic if self.topic_in_text and not entry_idx else "", past[-1].text if past else ""]
        candidates = pool(reply, dialogue.background)
        selected = corpus.selected(episode_idx)[entry_idx] if self._wants(dialogue) else []
        triples = corpus.triples(episode_idx)[entry_idx] if self._wants(dialogue) else []
        message = Message(
            text="\n".join(line for line in lines if line) or SILENCE,
            labels=[reply.text],
            chosen_topic=dialogue.topic,
            knowledge="".join(f"{each.title} {each.text}".strip() + "\n" for each in candidates),
            selected_knowledge=[each.text for each in selected],
            selected_titles=[each.title for each in selected],
            triples=[list(triple) for triple in triples],
            kg_dialogue=dialogue.id,
            kg_turn=entry_idx,
            kg_has_gold=bool(reply.used),
            kg_setting=corpus.setting,
            episode_done=entry_idx == len(replies) - 1,
        )
        if past and past[-1].used and corpus.grounder.mode != "none":
            message["user_knowledge"] = [sentence.text for sentence in past[-1].used]
        if reply.reference is not None:
            message.update(title=dialogue.topic, checked_sentence=reply.reference)
        elif reply.used is not None:
            gold = "\n".join(sentence.text for sentence in reply.used) or NO_KNOWLEDGE
            message.update(title=reply.used[0].title if reply.used else NO_KNOWLEDGE, checked_sentence=gold)
        return message

    def custom_evaluation(self, teacher_action: Message, labels: Sequence[str] | None, model_response: Message) -> None:
        for name, metric in self.corpus.scoring.score(teacher_action, labels or (), model_response).items():
            self.metrics.add(name, metric)
