"""The subword vocabulary: a pretrained model's, or one learned from the training set."""

import string
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import tokenizers
from tokenizers import models, normalizers, pre_tokenizers, processors, trainers
lazy from huggingface_hub import hf_hub_download

from parlai_kg.errors import KgError

LEARNED = "learned"
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]


class Tokenizer:
    """`start` opens a text and a reply. `end` closes each utterance and sentence, so copying it ends a reply."""

    def __init__(self, name: str, definition: str) -> None:
        """`definition` is the JSON of the `tokenizers` library."""
        self.name, self.definition = name, definition
        self.backend = tokenizers.Tokenizer.from_str(definition)
        self.backend.no_truncation()
        self.backend.no_padding()
        self.backend.encode_special_tokens = True  # A user who types "[SEP]" has typed text.
        frame: list[Any] = self.backend.encode("").ids
        self.unknown: int | None = None
        """T5's token for the many characters that it lacks, which a reply may take over from what the model read."""
        if len(frame) == 1 and isinstance(self.backend.model, models.Unigram):
            frame, self.unknown = [self.backend.token_to_id("<pad>"), *frame], self.backend.token_to_id("<unk>")
        if len(frame) != 2 or None in frame:
            raise KgError(f"{name} is not BERT-like: its tokenizer must put one token before a text and one after.")
        self.start, self.end = frame
        self.size = self.backend.get_vocab_size()
        special = {index for index, token in self.backend.get_added_tokens_decoder().items() if token.special}
        self.unspeakable = sorted(special - {self.end, self.unknown})
        self.encode = lru_cache(maxsize=2**16)(self._encode)

    def __len__(self) -> int:
        return self.size

    def _encode(self, text: str) -> tuple[int, ...]:
        return tuple(self.backend.encode(text, add_special_tokens=False).ids)

    def plain(self, tokens: Sequence[int]) -> str:
        """The words, with no care for capitals or spacing."""
        return self.backend.decode(list(tokens)).replace(" ##", "")

    def join(self, texts: Iterable[str]) -> list[int]:
        return [token for text in texts for token in (*self.encode(text), self.end)]

    @classmethod
    def pretrained(cls, name: str) -> Self:
        """From a folder or the Hugging Face hub."""
        try:
            if Path(name).is_dir():
                return cls(name, Path(name, "tokenizer.json").read_text(encoding="utf-8"))
            return cls(name, Path(hf_hub_download(name, "tokenizer.json")).read_text(encoding="utf-8"))
        except (OSError, ValueError) as error:
            raise KgError(
                f"Could not get the tokenizer.json of {name} ({str(error).splitlines()[0]}). "
                f"Name a model on the Hugging Face hub or a folder, or use --tokenizer {LEARNED}."
            ) from error

    @classmethod
    def learn(cls, texts: Sequence[str], size: int) -> Self:
        """Lower-case WordPieces, `size` at most. Any ASCII word can be spelled with them."""
        normalizer = normalizers.BertNormalizer(lowercase=True)
        seen = normalizer.normalize_str("".join(set().union(*texts)) + string.printable)
        letters = sorted(set(seen) - set(string.whitespace))

        def wordpiece(vocabulary: dict[str, int] | None) -> tokenizers.Tokenizer:
            backend = tokenizers.Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
            backend.normalizer, backend.pre_tokenizer = normalizer, pre_tokenizers.BertPreTokenizer()
            return backend

        # The trainer breaks ties by id, and numbers letters in hash order unless they are given to it first.
        fixed = [*SPECIAL, *letters, *(f"##{letter}" for letter in letters if letter.isalnum())]
        draft = wordpiece(None)
        draft.train_from_iterator(
            texts,
            trainers.WordPieceTrainer(vocab_size=size, min_frequency=2, special_tokens=fixed, show_progress=False),
        )
        backend = wordpiece(draft.get_vocab())
        backend.add_special_tokens(SPECIAL)
        backend.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
        return cls(LEARNED, backend.to_str())
