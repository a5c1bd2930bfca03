"""A model knows the words that its corpus or a dictionary teaches, however rare they are."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
import torch
from support import SAMPLE, SIZES_64, SMALL, network, random_pairs, random_translations, write_tsv

import seq2seq
from seq2seq import Lang, Seq2SeqError, Translator
from seq2seq.cli.arguments import parse
from seq2seq.corpus import preparation
from seq2seq.corpus.cleaning import Row
from seq2seq.corpus.whole_words import with_whole_words
from seq2seq.corpus.word_alignment import learn_lexicon
from seq2seq.extras.exporting.graphs import write_graphs
from seq2seq.extras.exporting.runtime import ExportedBackend, ExportedNetwork
from seq2seq.model.architecture import COMMON_TOKENS
from seq2seq.readers.word_lists import dictionary_rows
from seq2seq.settings.composition import compose_request
from seq2seq.settings.schema import SearchConfig
from seq2seq.text.lang import EOS, SOS
from seq2seq.text.lexicon import Lexicon
from seq2seq.text.tokenizers import SubwordTokenizer
from seq2seq.translation.ensemble import Ensemble
from seq2seq.translation.torch_decoder import TorchBackend, TorchMember

DICE = random.Random(0)


def made_up(letters):
    return "".join(DICE.choice(letters) + DICE.choice("aeiou") for _ in range(4))


NOUNS = [(made_up("bdfgklm"), made_up("nprstvz")) for _ in range(400)]
COMMON, RARE, UNSEEN = NOUNS[:40], NOUNS[40:360], NOUNS[360:]
VERBS = [("sees", "voit"), ("wants", "veut"), ("finds", "trouve"), ("takes", "prend")]


def pair_about(noun, other):
    """The two nouns change places, so their positions alone would mislead."""
    verb = DICE.choice(VERBS)
    return f"The {other[0]} {verb[0]} a {noun[0]}.", f"Un {noun[1]} {verb[1]} le {other[1]}."


CORPUS = [pair_about(noun, DICE.choice(COMMON)) for noun in 20 * COMMON + 3 * RARE]


def settings_for(pairs, *words):
    write_tsv("pairs.tsv", pairs)
    write_tsv("held.tsv", [pair_about(COMMON[0], ("cat", "chat"))])
    return ["data.train=pairs.tsv", "data.dev=held.tsv", "data.test=held.tsv", *words]


def prepare(pairs, *words):
    return preparation.prepare(compose_request(parse(settings_for(pairs, *words)).overrides).config)


def train(*words):
    brief = [*SIZES_64, "device=cpu", "train.max_epochs=5", "train.batch_tokens=300"]
    return seq2seq.train(*settings_for(CORPUS, *brief, *words)).run


def share_known(run, nouns):
    sources = [pair_about(noun, COMMON[n % 40])[0] for n, noun in enumerate(nouns)]
    found = Translator.load(run).translate(sources, verbatim=True, protect=False)
    return np.mean([noun[1] in text for noun, text in zip(nouns, found, strict=True)])


@pytest.mark.quick
def test_alignment_finds_the_dictionary_behind_a_corpus():
    lexicon = learn_lexicon(CORPUS)
    assert lexicon.mutual.items() >= {*COMMON, *RARE, *VERBS}
    assert lexicon.counts["the"] == len(CORPUS) and lexicon.counts[RARE[0][0]] == 3
    assert all(sum(found.values()) < 1.01 for found in lexicon.translations.values())
    assert learn_lexicon([("...", "!")]) == Lexicon()


@pytest.mark.quick
def test_a_stored_lexicon_is_sorted_and_does_not_spell_out_a_sentence():
    secret = ("Zelda Quorn owes Yusuf Abbot money", "Zelda Quorn doit sous Yusuf Abbot")
    learn_lexicon([secret, *CORPUS]).save(Path("lexicon.json"))
    stored = json.loads(Path("lexicon.json").read_bytes())
    assert all(list(stored[p]) == sorted(stored[p]) for p in ("counts", "translations", "mutual"))
    assert {len(stored["translations"][word]) for word in secret[0].lower().split()} == {1}


@pytest.mark.quick
def test_a_newer_lexicon_adds_words_and_outweighs_an_old_sense():
    old = learn_lexicon([("sheet", "drap"), ("bed", "lit")] * 500)
    both = old.updated_by(learn_lexicon([("sheet", "feuille"), ("cell", "cellule")] * 40))
    assert both.mutual == {"sheet": "feuille", "bed": "lit", "cell": "cellule"}
    assert both.probability("sheet", "drap") > 0.2


@pytest.mark.quick
def test_a_repeated_word_is_one_token_and_any_text_is_cut_into_known_tokens():
    pieces = SubwordTokenizer.learn([side for pair in CORPUS for side in pair], 330)
    once = UNSEEN[0]
    tokenizer = with_whole_words(pieces, [*CORPUS, once], dictionary=[UNSEEN[1]])
    assert all(len(pieces.split(noun)) > 1 for noun, _ in RARE)
    assert {len(tokenizer.split(word)) for pair in [*RARE, UNSEEN[1]] for word in pair} == {1}
    assert tokenizer.split(once[0]) == pieces.split(once[0])
    inventory = set(tokenizer.inventory())
    for text in [f"{noun[:size]}, l'{noun}s" for noun, _ in NOUNS for size in range(1, 8)]:
        tokens = tokenizer.split(text)
        assert inventory.issuperset(tokens) and tokenizer.join(tokens) == text


def test_a_model_translates_words_that_it_has_seen_three_times():
    assert share_known(train("run=with"), RARE) > 0.9
    without = train("model.lexicon=0", "model.coverage=false", "train.affix_lr_scale=0", "run=no")
    assert share_known(without, RARE) < 0.5


def test_a_dictionary_teaches_words_in_sentences_and_is_only_advice():
    wrong = (COMMON[0][0], "faux")
    write_tsv("words.tsv", [*UNSEEN, wrong])
    run = train("data.dictionary=words.tsv")
    assert share_known(run, UNSEEN) > 0.9
    assert share_known(run, COMMON[:1] * 10) == 1


def test_fine_tuning_learns_a_dictionary_and_keeps_the_words_it_knew():
    first = train("run=first")
    write_tsv("words.tsv", UNSEEN)
    new = [pair_about(noun, DICE.choice(COMMON)) for noun in 3 * COMMON]
    write_tsv("dev.tsv", [pair_about(noun, COMMON[0]) for noun in UNSEEN[:5]])
    words = settings_for(new, "data.dictionary=words.tsv", "data.dev=dev.tsv", "device=cpu")
    second = seq2seq.train(*words, f"train.init_from={first}", "train.max_steps=40").run
    assert share_known(first, UNSEEN) == 0
    assert share_known(second, UNSEEN) > 0.8 and share_known(second, RARE) > 0.8


@pytest.mark.quick
@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        (("goat", "chèvre (f.); bouc {m}"), [("goat", "chèvre"), ("goat", "bouc")]),
        (("car | auto", "voiture"), [("car", "voiture"), ("auto", "voiture")]),
        (("(to) grow up", "grandir"), [("grow up", "grandir")]),
        (("e-mail", "courriel;mél"), [("e-mail", "courriel"), ("e-mail", "mél")]),
        (("tea", "茶、茶叶"), [("tea", "茶"), ("tea", "茶叶")]),
        (("thank you", "merci"), [("thank you", "merci")]),
        (("goat", "(see below)"), [("goat", "")]),
    ],
)
def test_an_entry_may_list_several_translations(entry, expected):
    assert list(dictionary_rows([Row(1, *entry)])) == [Row(1, *pair) for pair in expected]


@pytest.mark.quick
def test_an_ambiguous_entry_teaches_nothing_and_is_counted():
    ambiguous = [
        ("actor", "acteur/trice"),
        ("dancer", "danseur, -euse"),
        ("singer", "chanteur; -euse"),
        ("hen; duck", "poule; canard"),
        ("Q&amp;A", "foire"),
        ("2,000", "deux mille"),
        ("pupil", "écolier(ère)"),
        ("never", "ne ... guère"),
        ("frown :(", "moue"),
    ]
    write_tsv("words.tsv", [*ambiguous, ("goat", "chèvre")])
    without = prepare(SAMPLE[:300]).vocabulary.lexicon
    data = prepare(SAMPLE[:300], "data.dictionary=words.tsv")
    assert data.vocabulary.lexicon.translations.keys() - without.translations.keys() == {"goat"}
    assert data.report.dropped["ambiguous"] == len(ambiguous)
    assert data.report.read == data.report.kept + sum(data.report.dropped.values())


@pytest.mark.quick
@pytest.mark.parametrize("key", ["data.dictionary", "data.extra"])
def test_a_long_list_of_words_beside_sentences_leaves_the_lexicon_on(key):
    entries = [(made_up("bdfgklm"), made_up("nprstvz")) for _ in range(3000)]
    write_tsv("words.tsv", entries)
    assert prepare(CORPUS[:150], f"{key}=words.tsv").vocabulary.lexicon.is_of_sentences
    assert not prepare(entries[:500], f"{key}=words.tsv").vocabulary.lexicon.is_of_sentences


@pytest.mark.quick
@pytest.mark.parametrize("reverse", [False, True])
def test_a_reversed_dictionary_of_new_words_is_read_from_right_to_left(reverse):
    backwards = [entry[::-1] for entry in UNSEEN]
    expected = set(backwards if reverse else UNSEEN)
    words = ["data.dictionary=words.tsv", f"data.reverse={reverse}"]
    for entries in (UNSEEN, backwards):
        write_tsv("words.tsv", entries)
        data = prepare(CORPUS, *words)
        assert all(data.vocabulary.lexicon.probability(*entry) > 0 for entry in expected)
        assert ("right to left" in " ".join(data.report.warnings)) == (entries is backwards)
    with pytest.raises(Seq2SeqError, match="holds the target language"):
        prepare(CORPUS, *words, "data.columns=[1,2]")


def test_a_glossary_is_read_either_way_round_and_the_advice_about_notes_works(cli, trained):
    def translate(rows, code=0):
        write_tsv("terms.tsv", rows)
        return cli("translate", f"run={trained}", "glossary=terms.tsv", "input=in.txt", code=code)

    Path("in.txt").write_text("Paul is sad.\n")
    terms = [("sad", "morose"), ("happy", "joyeux"), ("the house", "la demeure")]
    assert translate(terms).out == "Paul est morose.\n"
    assert translate([term[::-1] for term in terms]).out == "Paul est morose.\n"
    with_notes = [(*term, f"not {term[1]} in letters") for term in terms]
    error = translate(with_notes, code=2).err
    assert "en, fr, note" in error and "data." not in error
    assert translate([("en", "fr", "note"), *with_notes]).out == "Paul est morose.\n"


@pytest.mark.quick
def test_a_dictionary_is_cleaned_counted_and_kept_from_the_test_set():
    Path("words.csv").write_text("fr,en\nchèvre; bouc,goat\n,sheep\n", "utf-8")
    write_tsv("test.tsv", [("Goat!", "Bique !")])
    words = ["data.dictionary=words.csv", "data.source=en", "data.target=fr"]
    data = prepare(SAMPLE[:300], *words)
    assert data.vocabulary.lexicon.translations["goat"].keys() == {"chèvre", "bouc"}
    assert (data.report.corpora[1].read, data.report.corpora[1].kept) == (3, 2)
    assert data.report.read == data.report.kept + sum(data.report.dropped.values())
    assert "dictionary" in [entry["role"] for entry in data.report.inventory]
    assert (
        "goat" not in prepare(SAMPLE[:300], *words, "data.test=test.tsv").vocabulary.lexicon.counts
    )


@pytest.mark.quick
def test_smaller_training_sets_lie_within_larger_ones_and_share_their_test_set():
    write_tsv("all.tsv", SAMPLE[:400])
    found = []
    for size in ("50", "0.5", "1"):
        words = [*SMALL, "data.train=all.tsv", f"data.train_size={size}"]
        data = preparation.prepare(compose_request(parse(words).overrides).config)
        report = data.report
        assert report.read == report.kept + sum(report.dropped.values()) + 16
        pairs = {tuple(map(data.vocabulary.lang.decode, data.train[n])) for n in range(report.kept)}
        found.append((pairs, data.dev))
    (small, dev), (half, same_dev), (whole, _) = found
    assert len(small) == 50 and len(half) == round(len(whole) / 2)
    assert small < half < whole and dev == same_dev
    with pytest.raises(Seq2SeqError, match=r"more than the \d+ training pairs"):
        prepare(SAMPLE[:40], "data.train_size=41")


LARGE = 2 * COMMON_TOKENS + 200


@pytest.mark.quick
@torch.no_grad()
def test_a_shortlist_has_each_token_once_with_its_own_logit():
    model = network(LARGE + 50, n_outputs=LARGE)
    model.lexicon.choose_common(torch.rand(LARGE))
    model.lexicon.fill(random_translations(model.shape))
    sources = [[5, LARGE - 9, LARGE - 9, LARGE + 7, EOS], [LARGE - 300, EOS]]
    rows = np.arange(2)
    found = []
    for shortlist in (False, True):
        steps = Ensemble([TorchMember(model)], sources, shortlist=shortlist)
        found.append(steps.step(steps.start(), rows, np.full(2, SOS), rows)[0].log_probs)
    for row, (source, exact, listed) in enumerate(zip(sources, *found, strict=True)):
        columns = np.isfinite(listed).nonzero()[0]
        tokens = steps.tokens_of(row, columns.tolist())
        assert len(set(tokens)) == len(tokens) < COMMON_TOKENS + 30
        assert set(tokens) >= {*model.lexicon.targets[source].flatten().tolist(), source[0]}
        renormalised = torch.from_numpy(exact[tokens]).log_softmax(0)
        np.testing.assert_allclose(listed[columns], renormalised, atol=1e-5)


@pytest.mark.parametrize("kind", ["lstm", "transformer"])
def test_a_search_with_a_shortlist_is_the_same_alone_in_a_batch_and_exported(kind):
    model = network(LARGE, kind=kind, heads=2)
    model.lexicon.choose_common(torch.rand(LARGE))
    model.lexicon.fill(random_translations(model.shape))
    model.output_bias.data[COMMON_TOKENS:] += 4  # so that the listed tokens are chosen too
    write_graphs(model, Path())
    ours = TorchBackend([model], Lang("x"), 5)
    exported = ExportedBackend([ExportedNetwork(Path(), model.shape)], Lang("x"), 5, threads=1)
    pairs = random_pairs(10, n_words=LARGE)
    sources = [source for source, _ in pairs]

    def search(backend, sources, **settings):
        return [own[0].tokens for own in backend.search(sources, SearchConfig(**settings), 1)]

    together = search(ours, sources)
    assert max(map(max, together)) > COMMON_TOKENS + 100
    assert (
        together == [search(ours, [source])[0] for source in sources] == search(exported, sources)
    )
    assert search(ours, sources, shortlist=False) == search(exported, sources, shortlist=False)
    assert search(ours, sources, shortlist=False) != together
    for mine, theirs in zip(ours.force(pairs, False), exported.force(pairs, False), strict=True):
        np.testing.assert_allclose(mine.log_probs, theirs.log_probs, atol=1e-4)
