"""The selector's plain BERT against transformers' own."""

import pytest
import torch
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from parlai_kg.errors import KgError
from parlai_kg.knowledge import minilm
from parlai_kg.knowledge.minilm import EMBEDDER, LONGEST, RERANKER, MiniLm, embedder, reranker

TEXTS = ["Sea otters use stones.", "Hi", "Café 東京 🙂", "River otters eat fish.", "The heron waits. " * 60]


@torch.no_grad()
def reference(kind, model, *texts):
    name, revision = model
    tokenizer = AutoTokenizer.from_pretrained(name, revision=revision)
    inputs = tokenizer(*texts, padding=True, truncation=True, max_length=LONGEST, return_tensors="pt")
    return kind.from_pretrained(name, revision=revision)(**inputs), inputs["attention_mask"]


@pytest.mark.parametrize("tokens_a_batch", [1, 1024])
def test_vectors_equal_transformers_in_any_batches(monkeypatch, tokens_a_batch):
    monkeypatch.setattr(minilm, "TOKENS_A_BATCH", tokens_a_batch)
    output, mask = reference(AutoModel, EMBEDDER, TEXTS)
    expected = torch.nn.functional.normalize((output.last_hidden_state * mask[..., None]).sum(1))
    assert embedder().embed(TEXTS) == pytest.approx(expected.numpy(), abs=1e-5)


def test_relevance_equals_transformers():
    questions = ["What do otters eat?"] * len(TEXTS)
    output, _ = reference(AutoModelForSequenceClassification, RERANKER, questions, TEXTS)
    found = reranker().relevance(list(zip(questions, TEXTS, strict=True)))
    assert found == pytest.approx(output.logits[:, 0].numpy(), abs=1e-3)


def test_a_model_that_cannot_be_fetched_is_named_with_the_cure(monkeypatch):
    def offline(*_, **__):
        raise OSError("No connection.")

    monkeypatch.setattr(minilm, "hf_hub_download", offline)
    with pytest.raises(KgError, match=r"all-MiniLM-L6-v2.*No connection.*--selector tfidf"):
        MiniLm(*EMBEDDER)
