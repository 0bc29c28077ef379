"""CMU_DoG marks no gold sentence, so the right one is taken to be that which shares most with the reply."""

from collections.abc import Iterator, Sequence

import numpy as np

from parlai_kg.dialogue import Dialogue
from parlai_kg.knowledge.passages import term_set
from parlai_kg.knowledge.past import REACH, Past
from parlai_kg.zoo.selector.lessons import Lesson, resolve

FEWEST_SHARED = 2


def film_lessons(dialogues: Sequence[Dialogue]) -> Iterator[Lesson]:
    for dialogue in dialogues:
        texts = [utterance.text for utterance in dialogue.utterances[:-1]]
        said = resolve(dialogue.topic, texts, assistant_opens=dialogue.utterances[0].assistant)
        for position in dialogue.replies:
            reply = dialogue.utterances[position]
            new = set(term_set(reply.text)) - set(term_set(dialogue.topic))
            shared = np.array([len(new.intersection(term_set(each.text))) for each in reply.candidates])
            if shared.max() >= FEWEST_SHARED:
                shares = shared**3 / (shared**3).sum()
                right = {each.text: share for each, share in zip(reply.candidates, shares, strict=True) if share}
                yield Lesson("film", Past(dialogue.topic, said[:position][-REACH:]), reply.candidates, right)
