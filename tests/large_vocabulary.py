"""A network whose output layer is large enough to have a shortlist, and a search over it."""

import torch
from support import network, random_translations

from seq2seq import Lang
from seq2seq.model.architecture import COMMON_TOKENS
from seq2seq.settings.schema import SearchConfig
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.translation.translator import PlainTranslator

N_OUTPUTS = 2 * COMMON_TOKENS + 200


def network_with_shortlist(n_words=N_OUTPUTS, **changes):
    model = network(n_words, n_outputs=N_OUTPUTS, **changes)
    model.lexicon.choose_common(torch.rand(1, N_OUTPUTS))
    model.lexicon.fill(random_translations(model.shape))
    model.output_bias.data[COMMON_TOKENS:] += 4  # so that uncommon tokens are chosen too
    return model


def translator_for(decoder):
    vocabulary = Vocabulary("en", "fr", "unicode", Lang("en-fr"), N_OUTPUTS)
    return PlainTranslator(decoder, vocabulary, max_length=5)


def best_tokens(decoder, sources, **settings):
    results = translator_for(decoder).search(sources, SearchConfig(**settings))
    return [hypotheses[0].tokens for hypotheses in results]
