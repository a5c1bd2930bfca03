"""Taking out of a model what a stranger could read the corpus, or its owner's name, from."""

from dataclasses import replace

import torch
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from seq2seq.text.lang import SPECIALS
from seq2seq.text.tokenizers import SubwordTokenizer
from seq2seq.translation.pytorch.model import Model

_TRAINING_DETAILS = (
    "input",
    "model_prefix",
    "seed_sentencepieces_file",
    "normalization_rule_tsv",
    "self_test_data",
)


def make_shareable(model: Model) -> None:
    """Change `model`, without changing its translations, so that it holds no order and no path."""
    vocabulary = model.description.vocabulary
    lang = vocabulary.lang
    if isinstance(lang.tokenizer, SubwordTokenizer):  # its pieces are in the order of their merges
        lang.tokenizer = _without_training_details(lang.tokenizer)
        return
    if vocabulary.is_sorted:
        return
    ordered = lang.with_ties_sorted(boundary=vocabulary.n_outputs)
    old_ids = [*SPECIALS, *lang.ids(ordered.word2int)]
    with torch.no_grad():
        for parameter in (*model.network.tables, model.network.output_bias):
            parameter.copy_(parameter[old_ids])
    model.description.vocabulary = replace(vocabulary, lang=ordered, is_sorted=True)


def _without_training_details(tokenizer: SubwordTokenizer) -> SubwordTokenizer:
    """A user's own SentencePiece model names the files that it learnt from, and may quote them."""
    proto = ModelProto.FromString(tokenizer.model)
    for part in (proto, proto.trainer_spec, proto.normalizer_spec, proto.denormalizer_spec):
        for field, _ in part.ListFields():
            if field.name in _TRAINING_DETAILS:
                part.ClearField(field.name)
    proto.DiscardUnknownFields()  # such as those of them that this SentencePiece no longer has
    return SubwordTokenizer(proto.SerializeToString())
