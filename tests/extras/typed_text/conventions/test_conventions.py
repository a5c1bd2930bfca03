"""What is learnt from a corpus about how it is written, and the pairs that are added to it."""

import random
import re
from itertools import pairwise

import preparing
import pytest
from support import SAMPLE, SMALL, write_tsv

import seq2seq
from seq2seq.corpus.lexicon_learning import learn_lexicon
from seq2seq.extras.typed_text.conventions.casing import Casing
from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.conventions.known_words import KnownWords
from seq2seq.extras.typed_text.conventions.typography import Typography
from seq2seq.extras.typed_text.placeholders import PLACEHOLDERS, placeholders_of
from seq2seq.extras.typed_text.sentences import sentence_starts
from seq2seq.text.tokenizers import SubwordTokenizer


def prepare(pairs, *words):
    write_tsv("a.tsv", pairs)
    write_tsv("held.tsv", [("Held out.", "Mis de côté.")])
    sets = ["data.train=a.tsv", "data.dev=held.tsv", "data.test=held.tsv", "clean.max_ratio=null"]
    return preparing.prepare(*sets, *words)


def conventions_of(pairs):
    return Conventions.of(prepare(pairs).vocabulary)


def sentences(line, lexicon):
    starts = [0, *sentence_starts(line, lexicon), len(line)]
    return [line[start:end].strip() for start, end in pairwise(starts)]


def test_abbreviations_are_learnt_and_end_no_sentence():
    extra = [(f"Herr Dipl. Weber hat {n} Hunde.", f"Weber has {n} dogs.") for n in range(9)]
    lexicon = conventions_of(SAMPLE[:400] + extra).source_words
    assert lexicon.abbreviations == ["dipl"]
    for expected in [
        ["Dipl. Paul is sad.", "The car is red."],
        ["Prof. Li met J. K. Smith.", "He is sad!", "Where is Raj?"],
        ["I hid Raj.", "The car is red."],
        ["It opens at 5 p.m. on Mondays.", "We sing."],
        ['"Why?" she asked.', "Paul is sad."],
        ["paul is sad.", "we sing"],
        ["वह आया।", "वह गया।"],
    ]:
        assert sentences(" ".join(expected), lexicon) == expected
    assert sentences("好。“走吧！”他说。你呢", lexicon) == ["好。", "“走吧！”他说。", "你呢"]


def test_lines_of_several_sentences_are_not_split_further_than_the_corpus_is():
    doubled = [
        (f"{a} {c}", f"{b} {d}") for (a, b), (c, d) in zip(SAMPLE[:300], SAMPLE[300:], strict=False)
    ]
    assert conventions_of(SAMPLE[:300]).sentences_per_line == 1
    assert conventions_of(doubled).sentences_per_line == 2


def test_usual_case_and_final_marks_are_learnt_for_any_language():
    conventions = conventions_of([pair[::-1] for pair in SAMPLE[:1500]])
    usual = conventions.source_words.usual_spelling
    assert [usual(word) for word in ("OÙ", "LONDRES", "Gare", "zèbre")] == [
        "où",
        "Londres",
        "gare",
        None,
    ]
    guess = conventions.final_marks.guess
    assert [guess("Où est la gare"), guess("Combien coûte ce sac"), guess("Il est ici")] == [
        "?",
        "?",
        ".",
    ]
    assert conventions.source_typography.apply("Où es-tu?") == "Où es-tu ?"


def test_rare_names_are_learnt_as_copied_or_translated():
    extra = [("We like Moscow.", "Nous aimons Moscou."), ("We like Osaka.", "Nous aimons Osaka.")]
    extra += [("We like Belgian tea.", "Nous aimons le thé belge.")]
    names = conventions_of(SAMPLE[:400] + extra).names
    assert [names.get(name) for name in ("Moscow", "Osaka", "Belgian")] == ["Moscou", "Osaka", None]


def test_the_output_has_the_typography_of_the_corpus():
    pairs = [(a, b.replace(" ?", "\u202f?")) for a, b in SAMPLE]
    pairs += [(f'"{a}"', f"«\u00a0{b}\u00a0»") for a, b in pairs[:12]]
    write_tsv("a.tsv", pairs)
    sizes = [f"model.{name}_size=32" for name in ("embedding", "hidden", "encoder")]
    run = seq2seq.train(
        *SMALL, *sizes, "data.train=a.tsv", "train.max_steps=200", "train.lr=0.015"
    ).run
    (text,) = seq2seq.Translator.load(run).translate(['"Where is the station?"'])
    assert re.fullmatch("«\u00a0Où est [\\w' ]+\u202f\\?\u00a0»", text)


def test_an_unclear_habit_is_not_imposed():
    typography = Typography.learn(["Oui ?", "Oui?", "l’eau", "l'eau"] * 10)
    assert typography.apply("Non ? Si? l’air, l'or, l´os") == "Non ? Si? l’air, l'or, l’os"


@pytest.mark.parametrize(
    ("line", "marks"),
    [
        ("我累了，你呢？好。", {",": "，", "?": "？", ".": "。"}),
        ("نعم، وأنت؟", {",": "،", "?": "؟"}),
        ("ደህና ነኝ፡፡", {".": "፡፡"}),
        ("Πού είναι;", {"?": ";"}),
        ("Yes, and you?", {}),
    ],
)
def test_the_forms_of_marks_are_learnt(line, marks):
    typography = Typography.learn([line] * 10)
    assert typography.marks == marks
    assert [typography.as_ascii(form) for form in marks.values()] == list(marks)


def test_case_follows_the_language():
    turkish, other = Casing.learn(["Kız işe gitti."]), Casing.learn(["It is."])
    assert turkish.upper("iyi bir kız") == "İYİ BİR KIZ" and other.upper("in") == "IN"
    assert turkish.lower("İYİ BİR KIZ") == "iyi bir kız"
    assert turkish.capitalised("işe git") == "İşe git"
    assert other.upper("καλημέρα, ταΐζω, été") == "ΚΑΛΗΜΕΡΑ, ΤΑΪΖΩ, ÉTÉ"
    assert other.lower("ᎠᏍᎦᏯ Tom") == "ᎠᏍᎦᏯ tom"
    assert KnownWords({"straße": 3, "kız": 2}).usual_spelling("STRASSE") == "straße"
    assert KnownWords({"straße": 3, "kız": 2}).usual_spelling("KIZ") == "kız"


def test_the_dictionary_finds_whole_words_in_a_script_without_spaces():
    dice = random.Random(0)
    people = {"Tom": ["汤姆", "汤姆", "湯姆"], "Mary": ["玛丽"], "he": ["他"]}
    things = {"coffee": "咖啡", "apples": "苹果", "music": "音乐"}
    verbs = {"likes": "喜欢", "wants": "要"}
    pairs = []
    for _ in range(300):
        who, verb, what = (dice.choice(list(words)) for words in (people, verbs, things))
        pairs.append(
            (f"{who} {verb} {what}", dice.choice(people[who]) + verbs[verb] + things[what])
        )
    found = learn_lexicon(
        pairs, SubwordTokenizer.learn([*people, *things, "汤姆", "咖啡", "喜欢"], 400)
    ).mutual
    assert [found[word] for word in ("tom", "coffee", "likes")] == ["汤姆", "咖啡", "喜欢"]


@pytest.mark.parametrize("tokenizer", ["subword", "word", "char"])
def test_augmented_pairs_are_counted_and_true(tokenizer):
    data = prepare(SAMPLE[:1500], f"tokenizer={tokenizer}", "max_length=200")
    kept = data.report.kept
    assert kept == 1500 and len(data.train) == kept + data.report.augmented
    assert placeholders_of(data.vocabulary) == PLACEHOLDERS
    extra = [
        tuple(map(data.vocabulary.lang.decode, data.train[n])) for n in range(kept, len(data.train))
    ]
    assert ("yesterday", "hier") in extra
    placeholder = f"[{''.join(PLACEHOLDERS)}]"
    masked = [pair for pair in extra if re.search(placeholder, pair[0]) and "<unk>" not in pair[1]]
    assert len(masked) > 100
    for pair in masked:
        assert sorted(re.findall(placeholder, pair[0])) == sorted(re.findall(placeholder, pair[1]))
        pattern = re.compile(re.sub(placeholder, r"\\w+", re.escape("\t".join(pair))))
        assert any(pattern.fullmatch("\t".join(original)) for original in SAMPLE[:1500])


def test_augmentation_can_be_turned_off():
    data = prepare(SAMPLE[:1500], "data.augment=false")
    assert len(data.train) == 1500 and placeholders_of(data.vocabulary) == []


def test_a_fine_tuned_model_knows_the_words_of_both_corpora(trained, monkeypatch):
    # After one step, the run would otherwise keep the starting model.
    monkeypatch.setattr("seq2seq.training.recipes.fine_tuning.candidate_model", lambda *_: None)
    write_tsv(
        "new.tsv",
        [(f"The zebra number {n} sleeps.", f"Le zèbre numéro {n} dort.") for n in range(60)],
    )
    run = seq2seq.train("data.train=new.tsv", "train.max_steps=1", train={"init_from": trained}).run
    (translation,) = seq2seq.Translator.load(run).translate(["WHERE IS THE STATOIN"])
    assert re.fullmatch("OÙ EST L[AE] GARE", translation)  # one step may upset the article
    assert '"zebra"' in (run / "model/conventions.json").read_text()
