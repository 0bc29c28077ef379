"""Tiny random BARTs and T5s, saved as `transformers` saves them, with tokenizers of each family's kind."""

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from parlai_kg.corpora.demo import demo_document
from parlai_kg.text.prompts import VOICES

FAMILIES = ("flan-t5", "t5", "bart")


def save_backbone(family, folder, seed=0):
    import transformers

    torch.manual_seed(seed)
    tokenizer = _tokenizer(family)
    sizes = {"vocab_size": tokenizer.get_vocab_size() + 3, "d_model": 32}
    if family == "bart":
        sides = {"layers": 2, "attention_heads": 4, "ffn_dim": 48}
        sizes |= {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sides.items()}
        model = transformers.BartForConditionalGeneration(transformers.BartConfig(**sizes, init_std=0.2))
    else:
        flan = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False} if family == "flan-t5" else {}
        sizes |= {"d_kv": 6, "num_heads": 4, "d_ff": 48, "num_layers": 2, "decoder_start_token_id": 0}
        model = transformers.T5ForConditionalGeneration(transformers.T5Config(**sizes, **flan))
    for name, weight in model.named_parameters():  # As made, they are all ones and zeros, and would hide a mistake.
        if "norm" in name or name.endswith("bias"):
            weight.data += 0.2 * torch.randn_like(weight)
    model.save_pretrained(folder)
    tokenizer.save(f"{folder}/tokenizer.json")
    return model.eval()


def _tokenizer(family):
    texts = [*demo_document().splitlines(), *VOICES.values(), "User: Bot: Topic: Context: (I'm) Where? What! Yes, No"]
    if family == "bart":
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        special, alphabet = ["<s>", "<pad>", "</s>"], pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(vocab_size=600, special_tokens=special, initial_alphabet=alphabet)
        frame = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    else:
        tokenizer = Tokenizer(models.Unigram())
        tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
        trainer = trainers.UnigramTrainer(vocab_size=600, special_tokens=["<pad>", "</s>", "<unk>"], unk_token="<unk>")
        frame = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 1)])
    tokenizer.train_from_iterator(texts, trainer)
    tokenizer.post_processor = frame
    return tokenizer
