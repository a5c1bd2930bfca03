"""The server as LibreTranslate's clients use it."""

import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.parse import urlencode

import pytest
from libretranslatepy import LibreTranslateAPI
from servers import BlockingTranslator, serving
from support import ask, wait_for

from seq2seq.extras.serving.app import create_app
from seq2seq.extras.serving.libretranslate import list_languages
from seq2seq.settings.schema import ServeConfig

PAUL = {"q": "Paul is sad.", "source": "en", "target": "fr"}
MULTIPART = {"Content-Type": "multipart/form-data; boundary=x"}


def multipart(pairs):
    parts = [f'Content-Disposition: form-data; name="{k}"\r\n\r\n{v}' for k, v in pairs]
    return ("".join(f"--x\r\n{part}\r\n" for part in parts) + "--x--\r\n").encode()


@pytest.fixture(scope="module")
def port(translator):
    with serving(create_app(translator, ServeConfig(), {})) as number:
        yield number


@pytest.mark.quick
def test_a_real_client(translator):
    with serving(create_app(translator, ServeConfig(key="secret"), {})) as port:
        client = LibreTranslateAPI(f"http://127.0.0.1:{port}", "secret")
        assert client.languages() == [
            {"code": "en", "name": "English", "targets": ["fr"]},
            {"code": "fr", "name": "French", "targets": []},
        ]
        assert client.translate("Where is the station?", "auto", "fr") == "Où est la gare ?"
        with pytest.raises(HTTPError, match="403") as refusal:
            LibreTranslateAPI(f"http://127.0.0.1:{port}", "wrong").translate("Paul", "en", "fr")
        assert json.load(refusal.value) == {"error": "Invalid API key"}


def test_the_requests_that_weblate_sends(port):
    check = {"api_key": "", "q": ["test"], "source": "en", "target": "de"}
    assert ask(port, check) == (200, {"translatedText": [""]})
    batch = check | {"q": ["Paul is sad.", "Marie is sad."], "target": "fr"}
    assert ask(port, batch) == (200, {"translatedText": ["Paul est triste.", "Marie est triste."]})


def test_the_length_limit_is_for_each_text_and_not_for_their_sum(port):
    batch = ["Paul is sad. " * 38 + "Marie is tired. "] * 20
    assert len(batch[0]) == 510
    status, body = ask(port, PAUL | {"q": batch})
    assert status == 200 and len(body["translatedText"]) == 20
    assert all(text.count("Paul est triste.") == 38 for text in body["translatedText"])


def test_the_largest_allowed_batch_is_read_in_its_longest_encoding(translator):
    fields = PAUL | {"q": ["🦊" * 300] * 20}
    limits = ServeConfig(max_texts=20, max_characters=300)
    with serving(create_app(translator, limits, {})) as port:
        for body in (fields, urlencode(fields, doseq=True)):
            assert ask(port, body) == (200, {"translatedText": fields["q"]})


def test_a_blank_text_keeps_its_place(port):
    texts = ["", "Paul is sad.", "", "Marie is sad.", ""]
    pairs = [*(("q", text) for text in texts), ("source", "en"), ("target", "fr"), ("format", "")]
    expected = (200, {"translatedText": ["", "Paul est triste.", "", "Marie est triste.", ""]})
    assert ask(port, PAUL | {"q": texts}) == expected
    assert ask(port, urlencode(pairs)) == expected
    assert ask(port, b"", f"/translate?{urlencode(pairs)}") == expected
    assert ask(port, multipart(pairs), headers=MULTIPART) == expected


def test_a_full_queue_gives_no_status_that_makes_weblate_suspend_the_service(translator):
    blocking = BlockingTranslator(translator)
    with (
        serving(create_app(blocking, ServeConfig(max_queue=1), {})) as port,
        ThreadPoolExecutor(3) as pool,
    ):
        answers = [pool.submit(ask, port, PAUL)]
        wait_for(lambda: blocking.batches)
        answers += [pool.submit(ask, port, PAUL) for _ in range(2)]
        wait_for(lambda: any(answer.done() for answer in answers))
        blocking.gate.set()
        assert sorted(answer.result()[0] for answer in answers) == [200, 200, 500]
    assert (500, {"error": "The queue is full. Try again."}) in [a.result() for a in answers]


@pytest.mark.parametrize(
    ("text", "confidence"),
    [
        ("أين محطة القطار؟", 0),
        ("איפה תחנת הרכבת?", 0),
        ("रेलवे स्टेशन कहाँ है?", 0),
        ("기차역이 어디에 있습니까?", 0),
        ("Где находится вокзал?", 0),
        ("Это Иван Петров.", 0),
        ("火车站在哪里？", 0),
        ("Paul is sad.\nאני גר בירושלים כבר הרבה מאוד שנים", 26),  # 12 of 46 characters
        ("My brother محمد is sad.", 100),
        ("Where is Иван Петров?", 100),
    ],
)
def test_the_confidence_is_the_share_of_the_text_in_the_source_language(port, text, confidence):
    detected = ask(port, PAUL | {"q": text, "source": "auto"})[1]["detectedLanguage"]
    assert round(detected["confidence"]) == confidence


def test_a_language_with_a_region_is_also_listed_without():
    found = list_languages(SimpleNamespace(directions=[("eng", "pt_BR")]))
    assert [(language.code, language.targets) for language in found] == [
        *(("eng", ["pt-BR", "pt"]), ("en", ["pt-BR", "pt"])),
        *(("pt-BR", []), ("pt", [])),
    ]


def test_every_way_to_send_the_fields_gives_the_same(port, translator):
    fields = PAUL | {"q": "Paul & Zoé\n+ 1"}
    answers = [
        ask(port, fields, headers={"Content-Type": "application/json"}),
        ask(port, fields | {"format": None, "alternatives": 0, "secret": "ignored"}),
        ask(port, urlencode(fields | {"alternatives": "0", "format": "text"})),
        ask(port, b"", f"/translate?{urlencode(fields)}"),
        ask(port, multipart(fields.items()), headers=MULTIPART),
        ask(port, fields | {"source": "en-US", "target": "fr_FR"}),
    ]
    assert answers == [(200, {"translatedText": translator.translate([fields["q"]])[0]})] * 6


def test_unescaped_utf8_in_a_form_is_read_as_curl_sends_it(port):
    body = "q=🦊&source=en&target=fr".encode()
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert ask(port, body, headers=headers) == (200, {"translatedText": "🦊"})


def test_an_uploaded_file_is_read_as_text(port):
    body = multipart(PAUL.items()).replace(b'name="q"', b'name="q"; filename="a.txt"')
    assert ask(port, body, headers=MULTIPART) == (200, {"translatedText": "Paul est triste."})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"\r\n--x--\r\n", b"", "closing boundary"),
        (b"Marie", b"Mari\xe9", "not valid UTF-8"),
        (b'; name="source"', b"", "cannot be read"),
    ],
)
def test_a_damaged_multipart_form_is_refused_and_not_partly_read(port, old, new, message):
    body = multipart([*PAUL.items(), ("q", "Marie is sad.")]).replace(old, new)
    status, answer = ask(port, body, headers=MULTIPART)
    assert status == 422 and message in answer["error"]


def test_the_limits_apply_to_a_multipart_form(translator):
    with serving(create_app(translator, ServeConfig(max_texts=2, max_characters=20), {})) as port:
        status, answer = ask(port, multipart([*PAUL.items()] * 3), headers=MULTIPART)
        assert status == 400 and "at most 2 texts" in answer["error"]
        # This body is also malformed, so parsing it first would give a 422.
        status, answer = ask(port, b"a" * 25_000, headers=MULTIPART)
        assert status == 413 and "bytes" in answer["error"]


def test_alternatives_and_the_detected_language_follow_the_shape_of_q(port, translator):
    best, *others = [option.text for option in translator.n_best([PAUL["q"]], 3)[0]]
    question = PAUL | {"source": "auto", "alternatives": 2}
    detected = {"language": "en", "confidence": 100}
    expected = {"translatedText": best, "alternatives": others, "detectedLanguage": detected}
    assert ask(port, question) == (200, expected) and len(others) == 2
    found = ask(port, question | {"q": [PAUL["q"], "Wer bist du und warum?"]})[1]
    assert {name: values[0] for name, values in found.items()} == expected
    assert found["detectedLanguage"][1]["confidence"] == 0


def test_html_is_parsed(port):
    page = '<p title="{}">{}</p><p translate="no">Paul is sad.</p>'
    question = PAUL | {"q": page.format("Marie is sad.", "Paul\nis sad."), "format": "html"}
    expected = page.format("Marie est triste.", "Paul est triste.")
    found = ask(port, question | {"alternatives": 2})
    assert found == (200, {"translatedText": expected, "alternatives": []})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"q": ""}, "missing q parameter"),
        ({"source": None}, "missing source parameter"),
        ({"target": None}, "missing target parameter"),
        ({"q": []}, "q: "),
        ({"q": [1]}, "q: "),
        ({"target": "de"}, "en to de is not supported"),
        ({"source": "fr", "target": "en"}, "translates from en to fr"),
        ({"target": "%-\0"}, "not supported"),
        ({"format": "pdf"}, "format: "),
        ({"alternatives": "some"}, "alternatives: "),
        ({"q": "a" * 10_001}, "10000 characters"),
        ({"q": ["a", "a" * 10_001]}, "Text 2 has 10001 characters"),
        ({"q": ["a"] * 65}, "at most 64 texts"),
        ({"q": "<html lang=de>Ja", "format": "html"}, 'lang="de"'),
    ],
)
def test_an_error_has_libretranslates_shape(port, changes, message):
    status, body = ask(port, PAUL | changes)
    assert status == 400 and body.keys() == {"error"} and message in body["error"]


@pytest.mark.parametrize(
    "content_type", ["", "multipart/form-data", "multipart/form-data; boundary=x"]
)
@pytest.mark.parametrize(
    "body", [b"q=%ff", b"\xff", b"--x\r\n\r\n\xff\r\n--x--", b"--x\r\na", b"&="]
)
def test_a_broken_form_gets_an_error(port, body, content_type):
    status, answer = ask(port, body, headers={"Content-Type": content_type})
    assert status == 422 and answer["error"]
