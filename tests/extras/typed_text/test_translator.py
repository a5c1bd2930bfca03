import itertools
import json
import math
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import SAMPLE, SMALL, log_probs_of, write_tsv

import seq2seq
from seq2seq import Seq2SeqError, Translator
from seq2seq.translation.trained_model import Model

SOURCES = [source for source, _ in SAMPLE[:40]]
TEXTS = ["Where is the station?", "Paul is sad.", "I like the big red house."]
# Unlikely tokens lie so close together that rounding, which varies with the batch, reorders them.
VARIED = {"sample": True, "temperature": 2.0, "top_k": 5}
SPANS = [
    "48,213.50",
    "https://example.org/a_b?c=1&d=é",
    "ana.r@example.org",
    "{name}",
    "%s",
    "%(n)d",
]
SPANS += ["{{ user }}", "Łódź", "北京", "🦊", "<b>"]


@pytest.mark.quick
def test_a_copied_model_folder_translates_in_order(trained, translator):
    moved = Translator.load(shutil.copytree(trained / "model", "elsewhere"), device="cpu")
    found = moved.translate(SOURCES)
    assert found == [translator.translate([source])[0] for source in SOURCES]
    assert sum(a == b for a, (_, b) in zip(found, SAMPLE, strict=False)) > 30


def test_streams_are_lazy(translator):
    endless = translator.stream(itertools.cycle(["", "Paul is sad."]), beam_size=1)
    assert list(itertools.islice(endless, 3)) == ["", "Paul est triste.", ""]


def test_threads_may_share_a_translator(translator):
    groups = [SOURCES[n::8] for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(translator.translate, groups)) == list(
            map(translator.translate, groups)
        )


@pytest.mark.quick
def test_n_best_is_ranked_distinct_and_starts_with_the_translation(translator):
    for source, found in zip(SOURCES[:8], translator.n_best(SOURCES[:8], 7), strict=True):
        assert len({translation.text for translation in found}) == 7
        assert found == sorted(found, key=lambda translation: -translation.score)
        assert [found[0].text] == translator.translate([source])
        assert translator.score([(source, found[0].text)]) == [
            pytest.approx(found[0].log_prob, abs=1e-3)
        ]


def test_scoring_prefers_the_true_translation_and_takes_any_text(translator):
    targets = ["Paul est triste.", "Marie est triste.", "", "Где Поль?"]
    scores = translator.score(("Paul is sad.", target) for target in targets)
    assert max(scores) == scores[0] and all(map(math.isfinite, scores))


def test_alignments_link_words_to_their_translations(translator):
    ((best,),) = translator.n_best(["Marie bought a red car yesterday."], 1, alignments=True)
    alignment = best.alignment
    links = {(alignment.source[s], alignment.target[t]) for s, t in alignment.links}
    assert alignment.target == best.text.split()
    assert {("red", "rouge"), ("car", "voiture")} <= links
    assert [sum(row) for row in alignment.weights] == pytest.approx([1] * len(alignment.target))


def test_sampling_follows_the_seed_and_not_the_batch(translator):
    def draw(texts, seed):
        return translator.translate(texts, **VARIED, seed=seed)

    assert draw(SOURCES, 1)[5:25] == draw(SOURCES[5:25], 1) != draw(SOURCES[5:25], 2)


def test_a_long_line_is_translated_whole(translator):
    assert translator.translate([" ".join(SOURCES)]) == [" ".join(translator.translate(SOURCES))]


@pytest.mark.parametrize("span", SPANS)
def test_protected_text_comes_through(translator, span):
    texts = [f"{span} went to the market yesterday.", f"This hat costs {span} euros, {span}", span]
    assert [text.count(span) for text in translator.translate(texts)] == [1, 2, 1]
    assert span not in translator.translate(texts, protect=False)[0] or span == "🦊"


def test_protected_text_lands_in_its_place_and_is_aligned(translator):
    texts = ["{name} went to the market yesterday. 🦊", "This hat costs 12,345 euros."]
    first, second = (found[0] for found in translator.n_best(texts, 1, alignments=True))
    assert first.text.startswith("{name} est allé") and first.text.endswith("au marché hier. 🦊")
    assert second.text.endswith("chapeau coûte 12,345 euros.")
    assert second.alignment.source == texts[1].split()


def test_a_glossary_changes_only_sentences_with_its_terms(trained, translator):
    terms = [("Market", "souk"), ("red car", "Ferrari™"), ("car", "auto")]
    guided = Translator.load(trained, glossary=write_tsv("terms.tsv", terms))
    texts = [
        "Paul went to the market yesterday.",
        "Paul bought a red car yesterday.",
        "Where is my scarf?",
    ]
    found = guided.translate(texts)
    assert found[0] == "Paul est allé au souk hier."
    assert "Ferrari™ hier" in found[1] and not {"auto", "voiture", "rouge"} & set(found[1].split())
    assert found[2] == translator.translate(texts)[2]
    assert all("souk" in option.text for option in guided.n_best(texts[:1], 3)[0])
    with pytest.raises(Seq2SeqError, match="both as"):
        Translator.load(trained, glossary={"car": "auto", "Car": "bus"})


@given(
    st.lists(st.one_of(st.text(max_size=6), st.sampled_from([*SPANS, "Paul is sad. "])), max_size=4)
)
def test_verbatim_gives_one_line_for_any_text(translator, parts):
    text = "".join(parts)
    ((best, *_),) = translator.n_best([text], 1, alignments=True, beam_size=2, verbatim=True)
    assert len(best.text.splitlines()) == bool(seq2seq.normalize(text))


def test_the_first_sample_of_n_best_is_the_translation(translator):
    groups = translator.n_best(SOURCES, 4, **VARIED)
    assert [group[0].text for group in groups] == translator.translate(SOURCES, **VARIED)
    assert any(len({option.text for option in group}) == 4 for group in groups)


def test_limits_are_refused_with_their_figures(translator):
    long = "word " * 5000
    for call, message in [
        (lambda: translator.score([(long, "Oui.")]), "4,096"),
        (lambda: translator.n_best([long], 1, alignments=True), "5,000 words.*3,000"),
        (lambda: translator.n_best([long], 1000), "n_best=1000 the limit is"),
    ]:
        with pytest.raises(Seq2SeqError, match=message):
            call()


def test_a_word_model_copies_the_word_behind_unk():
    named = [
        (a.replace("Paul", f"Zed{chr(97 + n % 26)}{chr(97 + n // 26 % 26)}{chr(97 + n // 676)}"), b)
        for n, (a, b) in enumerate(SAMPLE)
    ]
    pairs = [
        (a, b.replace("Paul", next((w for w in a.split() if "Zed" in w), ""))) for a, b in named
    ]
    write_tsv("a.tsv", pairs)
    sizes = [f"model.{name}_size=48" for name in ("embedding", "hidden", "encoder")]
    words = ["data.train=a.tsv", "tokenizer=word", "tokenizer.min_count=3", "train.max_steps=200"]
    model = Translator.load(seq2seq.train(*words, *sizes, "train.lr=0.012", device="cpu").run)
    assert model.translate(["Zora is sad."], protect=False) == ["Zora est triste."]


def test_an_ensemble_needs_one_vocabulary(trained, unbroken, translator):
    assert Translator.load([trained, trained]).translate(SOURCES) == translator.translate(SOURCES)
    with pytest.raises(Seq2SeqError, match="different vocabularies"):
        Translator.load([trained, unbroken])


def test_an_ensemble_needs_one_direction(trained):
    seq2seq.train(
        *SMALL[4:],
        "train.max_steps=1",
        "data=sample",
        "data.reverse=true",
        run="back",
        train={"init_from": trained},
    )
    with pytest.raises(Seq2SeqError, match="back translates fr to en"):
        Translator.load([trained, "back"])


def test_an_ensemble_of_two_different_models_averages_their_probabilities():
    words = [*SMALL, "train.max_steps=150", "train.lr=0.02"]
    runs = [seq2seq.train(*words, "run=a").run]
    runs.append(seq2seq.train(*words, "model.cell=gru", "model.attention=additive", "run=b").run)
    models = [Model.load(run) for run in runs]
    ensemble = Translator.load(runs)
    for source in SOURCES[:3]:
        ((best,),) = ensemble.n_best([source], 1, beam_size=3)
        ids = tuple(map(models[0].description.vocabulary().encode, (source, best.text)))
        batch = seq2seq.collate_fn([ids])
        probs = [log_probs_of(m.network, batch).detach().exp() for m in models]
        mean = ((probs[0] + probs[1]) / 2)[range(len(ids[1])), ids[1]]
        assert not torch.allclose(*probs, atol=0.01)
        assert best.log_prob == pytest.approx(float(mean.log().sum()), abs=1e-3)
        assert ensemble.score([(source, best.text)]) == [pytest.approx(best.log_prob, abs=1e-3)]


def test_a_translator_works_without_torch_on_any_step_decoder(trained):
    code = """
import sys
import numpy as np
from seq2seq import Translator
from seq2seq.search.next_tokens import NextTokens
from seq2seq.search.steps import StepDecoder
from seq2seq.translation.loading import load_translators

class Echo(StepDecoder):
    has_attention, n_outputs = False, 9000
    def start(self, sources, shortlist=False):
        return sources[0]
    def step(self, state, parents, tokens, sentences):
        return NextTokens(np.where(np.arange(9000) == state[0], 0, -50.0)[None]), state[1:]

(plain,), description = load_translators([sys.argv[1]], load_decoder=lambda *_: Echo())
translator = Translator([plain], [description.search])
print(translator.translate(["{name} is sad."], beam_size=1), "torch" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", code, trained], text=True)
    assert printed == "['{name} is sad.'] False\n"


def test_mistakes_in_python_get_our_errors(translator):
    for call, message in [
        (lambda: translator.translate("Hello."), "not one string"),
        (lambda: translator.translate([None]), "not a string"),
        (lambda: translator.translate(["a"], beam=2), "search.beam_size"),
        (lambda: translator.translate(["a"], beam_size=0), "from 1 to"),
        (lambda: translator.score(("no", "si")), "Give a list of pairs"),
        (lambda: translator.score(("Paul is sad.", "Paul est triste.")), "Give a list of pairs"),
        (lambda: translator.score([("a", "b", "c")]), "Pair 1 is"),
        (lambda: translator.score([("a", "b"), None]), "Pair 2 is None"),
        (lambda: Translator.load("nowhere"), "does not exist"),
    ]:
        with pytest.raises(Seq2SeqError, match=message):
            call()


def test_mbr_depends_on_the_seed_and_not_on_the_batch_or_on_n_best(weak_translator):
    together = weak_translator.translate(TEXTS, mbr=5)
    assert together == [weak_translator.translate([text], mbr=5)[0] for text in TEXTS]
    assert together == [first.text for first, *_ in weak_translator.n_best(TEXTS, 3, mbr=5)]
    assert together != weak_translator.translate(TEXTS, mbr=5, seed=2)


def test_a_setting_of_beam_search_overrides_a_default_of_mbr(run_copy, translator):
    path = run_copy / "model/model.json"
    stored = json.loads(path.read_text())
    stored["search"]["mbr"] = 3
    path.write_text(json.dumps(stored))
    texts = [f"Zebras {word} quietly under purple skies." for word in ("hum", "wait", "dig", "go")]
    tuned = Translator.load(run_copy)
    by_mbr = translator.translate(texts, verbatim=True, mbr=3)
    by_beam = translator.translate(texts, verbatim=True)
    assert tuned.translate(texts, verbatim=True) == by_mbr != by_beam
    assert tuned.translate(texts, verbatim=True, beam_size=5) == by_beam
