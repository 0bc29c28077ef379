"""A corpus's triples: built once for each conversation, on all cores, and kept compressed."""

import json
import multiprocessing
import sys
import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

from tqdm import tqdm
lazy import loky

from parlai_kg.dialogue import Dialogue, Triple
from parlai_kg.errors import KgError
from parlai_kg.triples.builder import DialogueState, TripleBuilder
from parlai_kg.triples.cache import Cache, cache_key, digest
from parlai_kg.triples.settings import AllenNlpPaths, TripleSettings

UTTERANCES_A_WORKER = 2000
"""Starting a worker costs as much as reading about half this many."""
_CONVERSATIONS_A_TASK = 8
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "BLIS_NUM_THREADS"), "1")


class Conversation(NamedTuple):
    """All of a dialogue that triples depend on. It has no roles, so CMU_DoG's two views of one talk are equal."""

    topic: str
    texts: tuple[str, ...]

    @classmethod
    def of(cls, dialogue: Dialogue, scope: str) -> Conversation:
        read = dialogue.utterances[:-1] if scope == "past" else dialogue.utterances  # The last is no reply's past.
        return cls(dialogue.topic, tuple(turn.text for turn in read if turn.text.strip()))


class ReplyTriples(Sequence[Sequence[Triple]]):
    """One dialogue's triples by reply, unpacked when they are asked for."""

    def __init__(self, dialogue: Dialogue, packed: bytes) -> None:
        spoken = [0, *accumulate(bool(turn.text.strip()) for turn in dialogue.utterances)]
        self._replies = [(dialogue.utterances[i].triples, spoken[i]) for i in dialogue.replies]
        self._packed = packed
        self._texts, self._spoken = [turn.text for turn in dialogue.utterances], spoken

    def __len__(self) -> int:
        return len(self._replies)

    def __getitem__(self, reply: Any) -> Any:
        if isinstance(reply, slice):
            return [self[i] for i in range(len(self))[reply]]
        given, position = self._replies[reply]
        if given is not None:
            return list(given)
        built = _unpack(self._packed)["triples"]
        return list(built[min(position, len(built) - 1)])  # The whole dialogue has one set.

    def resolved(self, position: int) -> str:
        """An utterance with names for its pronouns, from the past alone. As it was said, where nothing was built."""
        changed = _unpack(self._packed)["resolved"] if self._packed and self._texts[position].strip() else {}
        return changed.get(str(self._spoken[position]), self._texts[position])


def corpus_triples(builder: TripleBuilder, dialogues: Sequence[Dialogue]) -> Sequence[Sequence[Sequence[Triple]]]:
    if builder.settings.triples == "none":
        return [[[] for _ in dialogue.replies] for dialogue in dialogues]
    keys, conversations = [], {}
    for dialogue in dialogues:
        key = ""
        if any(dialogue.utterances[i].triples is None for i in dialogue.replies):
            conversation = Conversation.of(dialogue, builder.settings.triple_scope)
            conversations[key := digest(conversation)] = conversation
        keys.append(key)
    packed = _cached(builder, conversations) if conversations else {}
    return [ReplyTriples(dialogue, packed.get(key, b"")) for dialogue, key in zip(dialogues, keys, strict=True)]


def _cached(builder: TripleBuilder, conversations: Mapping[str, Conversation]) -> dict[str, bytes]:
    with Cache(cache_key(builder)) as store:
        packed = store.read(conversations)
        if len(packed) < len(conversations):
            store.lock()
            packed |= store.read(conversations.keys() - packed.keys())  # Whoever had the lock may have built them.
        missing = [(key, conversation) for key, conversation in conversations.items() if key not in packed]
        if missing:
            with tqdm(total=len(missing), desc="Building triples", unit=" dialogues", delay=1) as progress:
                for finished in _build(builder, missing):
                    store.write(finished)
                    packed.update(finished)
                    progress.update(len(finished))
    return packed


def _build(builder: TripleBuilder, missing: list[tuple[str, Conversation]]) -> Iterator[dict[str, bytes]]:
    # loky starts clean interpreters, which is safe after torch has made threads, and does not run `__main__` again.
    tasks = [dict(missing[i : i + _CONVERSATIONS_A_TASK]) for i in range(0, len(missing), _CONVERSATIONS_A_TASK)]
    utterances = sum(len(conversation.texts) for _, conversation in missing)
    workers = min(loky.cpu_count(), len(tasks), utterances // UTTERANCES_A_WORKER)
    if workers < 2 or multiprocessing.current_process().daemon:  # A data loader's worker may have no children.
        yield from (_pack_all(builder, task) for task in tasks)
        return
    pool = loky.ProcessPoolExecutor(workers, timeout=10, env=_ONE_THREAD)  # The timeout ends a killed run's workers.
    try:
        job = (builder.settings, builder.allennlp, cache_key(builder))
        yield from pool.map(_work, [job] * len(tasks), tasks)
    except loky.BrokenProcessPool as error:
        raise KgError(
            "A process that was building triples died, perhaps for lack of memory. Run again to go on from there;"
            " LOKY_MAX_CPU_COUNT=2 in the environment starts fewer."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)


def _work(job: tuple[TripleSettings, AllenNlpPaths, str], task: Mapping[str, Conversation]) -> dict[str, bytes]:
    return _pack_all(_worker_builder(*job), task)


@cache
def _worker_builder(settings: TripleSettings, allennlp: AllenNlpPaths, key: str) -> TripleBuilder:
    builder = TripleBuilder(settings, allennlp)
    if cache_key(builder) != key:
        raise KgError("The graph or the resolver was replaced while triples were being built. Run again.")
    return builder


def _pack_all(builder: TripleBuilder, task: Mapping[str, Conversation]) -> dict[str, bytes]:
    return {key: zlib.compress(json.dumps(_record(builder, talk)).encode()) for key, talk in task.items()}


def _record(builder: TripleBuilder, conversation: Conversation) -> dict[str, Any]:
    """The triples after no utterance, after one, and so on, or the whole dialogue's alone; and the rewritten texts."""
    whole = builder.settings.triple_scope == "whole-dialogue"
    state = DialogueState(builder, conversation.topic, whole=whole)
    if whole:
        list(state.add_each(conversation.texts))
        triples = [state.triples()]
    else:
        triples = [state.triples(), *(state.triples() for _ in state.add_each(conversation.texts))]
    return {"triples": triples, "resolved": {n: turn.resolved for n, turn in enumerate(state.turns) if turn.edits}}


@lru_cache(maxsize=512)  # Every dialogue in a large batch, or each of its turns would unpack all of it.
def _unpack(packed: bytes) -> dict[str, Any]:
    """As shared tuples. Kept as JSON's lists, they made the cycle collector take most of a teacher's time."""
    record = json.loads(zlib.decompress(packed))
    turns = [list(map(tuple, turn)) for turn in record["triples"]]
    shared = {triple: tuple(map(sys.intern, triple)) for triple in set().union(*turns)}
    return {**record, "triples": tuple(tuple(map(shared.__getitem__, turn)) for turn in turns)}
