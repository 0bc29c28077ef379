"""`kg_triples` adds triples to any ParlAI task. `kg_prepend` writes knowledge and triples into `text` for any agent."""

from parlai.core.message import Message
from parlai.core.mutators import EpisodeMutator, register_mutator
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser

from parlai_kg.checkpoint import stored_options
from parlai_kg.dialogue import Dialogue, Utterance
from parlai_kg.knowledge.grounding import Grounder
from parlai_kg.knowledge.messages import reply_of, strings, topic_of, user_text
from parlai_kg.knowledge.settings import add_knowledge_flags, stored_setting


class GroundingMutator(EpisodeMutator):
    @classmethod
    def add_cmdline_args(cls, parser: ParlaiParser, partial_opt: Opt | None = None) -> ParlaiParser:
        add_knowledge_flags(parser)
        return parser

    def __init__(self, opt: Opt) -> None:
        super().__init__(opt)
        self.grounder = Grounder(opt, stored_setting(stored_options(opt.get("model_file")), opt.get("task") or ""))


def _dialogue(episode: list[Message]) -> Dialogue:
    utterances = []
    for number, message in enumerate(episode):
        utterances += [Utterance(user_text(message, first=not number), assistant=False), reply_of(message)]
    return Dialogue(tuple(utterances), topic_of(episode[0]))


@register_mutator("kg_triples")
class TriplesMutator(GroundingMutator):
    def episode_mutation(self, episode: list[Message]) -> list[Message]:
        if all("triples" in message for message in episode):
            return episode
        triples = self.grounder.builder.for_corpus([_dialogue(episode)])[0]
        for number, message in enumerate(episode):
            message.force_set("triples", [list(triple) for triple in triples[number]])
        return episode


@register_mutator("kg_prepend")
class PrependMutator(GroundingMutator):
    def episode_mutation(self, episode: list[Message]) -> list[Message]:
        dialogue = _dialogue(episode)
        if all(message.get("selected_knowledge") is not None for message in episode):
            selected = [message["selected_knowledge"] for message in episode]
        else:
            selected = [[each.text for each in turn] for turn in self.grounder.for_dialogue(dialogue)]
        for message, user, knowledge in zip(episode, dialogue.utterances[::2], selected, strict=True):
            triples = "; ".join(" ".join(triple) for triple in message.get("triples") or ())
            # Stock agents cut a long input from the left, so what matters least comes first.
            lines = [triples and f"triples: {triples}", *(f"knowledge: {sentence}" for sentence in strings(knowledge))]
            message.force_set("text", "\n".join(line for line in (*lines, message.get("text")) if line))
            message.force_set("kg_user_text", user.text)
        return episode
