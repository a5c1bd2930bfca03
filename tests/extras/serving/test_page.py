"""The page, in a real browser."""

import json
import re
from contextlib import contextmanager
from dataclasses import replace

import pytest
from playwright.sync_api import expect
from servers import BlockingTranslator, serving
from support import SAMPLE, wait_for

from seq2seq import Translator
from seq2seq.extras.serving.app import create_app
from seq2seq.settings.schema import ServeConfig

expect.set_options(timeout=60_000)


@pytest.fixture
def opened(page, translator):
    """Open the page of a new server. `page.sent` lists the texts that it sends."""

    def record(request):
        if request.method == "POST" and "n_best" not in request.post_data_json:
            page.sent += request.post_data_json["texts"]

    @contextmanager
    def open_page(model=translator, **settings):
        with serving(create_app(model, ServeConfig(**settings), {})) as port:
            page.goto(f"http://127.0.0.1:{port}/")
            # Keys are lost until the first paint, which gives the focus and may follow the load.
            expect(page.locator("#source")).to_be_focused()
            yield port
        assert errors == []

    errors = []
    page.sent = []
    page.on("request", record)
    page.on("pageerror", lambda error: errors.append(error))
    return open_page


def shows(page, translation):
    finished = page.locator("#translation[aria-busy=false]")
    expect(finished).to_have_js_property("textContent", translation)


def test_it_translates_and_text_stays_text(page, opened):
    with opened() as port:
        expect(page.locator("h2")).to_have_text(["English", "French"])
        page.fill("#source", "Paul is sad.")
        shows(page, "Paul est triste.")
        expect(page.locator("#alternatives tr")).to_have_count(5)
        assert page.locator("#attention td").count() == 9
        assert page.locator("#doubts li, mark, .sentence.doubted").count() == 0
        page.fill("#source", "Paul is sad.\n\n  - Marie is sad.\n```\nIt is. So\n```")
        shows(page, "Paul est triste.\n\n  - Marie est triste.\n```\nIt is. So\n```")
        page.fill("#source", "<img src=x onerror=alert(1)> is sad.")
        expect(page.locator("#translation")).to_contain_text("<img src=x onerror=alert(1)>")
        assert page.locator("img").count() == 0
        assert all(url.startswith(f"http://127.0.0.1:{port}/") for url in page.requests)


def test_the_keyboard_reaches_everything(page, opened):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    with opened():
        page.keyboard.type("Paul is sad. Marie is tired.")
        expect(page.locator(".sentence")).to_have_count(2)
        expect(page.locator("#details")).to_be_hidden()
        for key in ("Tab", "Tab", "ArrowRight", "ArrowRight"):
            page.keyboard.press(key)
        expect(page.locator("#translation")).to_be_focused()
        expect(page.locator("#picked")).to_have_text("Marie is tired.")
        expect(page.locator("#attention thead th")).to_have_text(["", "Marie", "is", "tired."])
        second = page.locator("#alternatives button").nth(1)
        while not second.evaluate("button => button === document.activeElement"):
            assert not page.locator("#source").evaluate("box => box === document.activeElement")
            page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expected = f"Paul est triste. {second.text_content()}"
        shows(page, expected)
        expect(second).to_be_focused()
        page.focus("#source")
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator("#status")).to_have_text("Copied")
        assert page.evaluate("navigator.clipboard.readText()") == expected


def test_a_stopped_server_is_named_and_a_restarted_one_is_used(page, opened, translator):
    with opened() as port:
        page.fill("#source", "Paul is sad.")
        shows(page, "Paul est triste.")
    page.fill("#source", "Marie is sad.")
    expect(page.locator("#problem")).to_contain_text("The server does not answer")
    expect(page.locator("#translation .pending")).to_have_text("Paul est triste.")
    expect(page.locator("#copy")).to_be_disabled()
    with serving(create_app(translator, ServeConfig(), {}), port):
        shows(page, "Marie est triste.")
        expect(page.locator("#problem")).to_be_hidden()


class OtherModel(Translator):
    """A translator whose translations can be told from those of `translator`."""

    def __init__(self, translator):
        vars(self).update(vars(translator))

    def n_best(self, texts, **options):
        return [
            [replace(option, text=option.text.upper()) for option in options]
            for options in super().n_best(texts, **options)
        ]


def choose_second_alternative(page):
    second = page.locator("#alternatives button").nth(1)
    second.click()
    expect(second).to_have_attribute("aria-pressed", "true")
    return second.text_content()


@pytest.mark.parametrize("max_characters", [10_000, 500])  # another limit reloads the page
def test_nothing_remains_of_the_model_before_a_restart(page, opened, translator, max_characters):
    with opened() as port:
        page.fill("#source", "Paul is sad.")
        choose_second_alternative(page)
    limits = ServeConfig(max_characters=max_characters)
    with serving(create_app(OtherModel(translator), limits, {}), port):  # no request has failed
        page.fill("#source", "Paul is sad. Marie is sad.")
        shows(page, "PAUL EST TRISTE. MARIE EST TRISTE.")
        expect(page.locator("#count")).to_have_text(f"26 / {max_characters:,}")


def test_a_choice_outlasts_a_reload_and_a_restart_with_the_same_model(page, opened, translator):
    with opened() as port:
        page.fill("#source", "Paul is sad.")
        choice = choose_second_alternative(page)
    with serving(create_app(translator, ServeConfig(), {}), port):
        page.fill("#source", "Paul is sad. Marie is sad.")
        shows(page, f"{choice} Marie est triste.")
        page.reload()
        shows(page, f"{choice} Marie est triste.")


@pytest.mark.parametrize("doubted", [0, 1])
def test_the_warnings_are_those_of_the_chosen_alternative(page, opened, translator, doubted):
    class Doubting(OtherModel):
        def n_best(self, texts, **options):
            found = translator.n_best(texts, **options)
            for translations in found:
                for rank, option in enumerate(translations):
                    doubts, words = (["dropped"], ["sad"]) if rank == doubted else ([], [])
                    sentence = option.sentences[0]._replace(doubts=doubts, untranslated=words)
                    translations[rank] = replace(option, doubts=doubts, sentences=[sentence])
            return found

    def expect_warnings(count):
        for selector in (".sentence.doubted", "#marks mark", "#doubts li:has-text('missing')"):
            expect(page.locator(selector)).to_have_count(count)

    with opened(Doubting(translator)):
        page.fill("#source", "Paul is sad.")
        shows(page, "Paul est triste.")
        expect_warnings(1 - doubted)
        choose_second_alternative(page)
        expect_warnings(doubted)


def test_a_hung_server_is_reported_even_while_the_user_types(page, opened, translator):
    blocking = BlockingTranslator(translator)
    page.clock.install(time=0)
    with opened(blocking):
        page.clock.pause_at(3600)
        for text in ("Paul is sad.", "Marie is sad."):
            expect(page.locator("#problem")).to_be_hidden()
            with page.expect_request("**/translate"):
                page.fill("#source", text)
                page.clock.run_for(6000)
        expect(page.locator("#problem")).to_contain_text("has not answered for 10 seconds")
        blocking.gate.set()
        page.clock.resume()
        shows(page, "Marie est triste.")
        expect(page.locator("#problem")).to_be_hidden()


@pytest.mark.parametrize("width", [1280, 375])
def test_a_long_paste_keeps_its_count_and_its_message_in_view(page, opened, width):
    page.set_viewport_size({"width": width, "height": 700})
    text = "\n".join(source for source, _ in SAMPLE[:400])
    with opened(max_characters=5000):
        page.fill("#source", text)
        expect(page.locator("#count")).to_have_text(f"{len(text):,} / 5,000")
        expect(page.locator("#problem")).to_contain_text("over the limit of 5,000 characters")
        expect(page.locator("#copy")).to_be_enabled()
        for name in ("#count", "#problem", "#copy"):
            expect(page.locator(name)).to_be_in_viewport()
        assert page.text_content("#translation").count("\n") == text[:5001].count("\n") - 1
        assert page.evaluate("document.documentElement.scrollWidth") == width
        page.keyboard.press("Control+End")
        page.keyboard.type("\nPaul")
        expect(page.locator(".sentence").last).to_be_in_viewport()
        assert page.evaluate("source.scrollTop") == 0  # or the marks would be beside their words


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        ("Paul is sad. The old red house costs $1,250,000.", ["Paul is sad."]),
        ("Paul is sad.\nThe old red house costs $1,250,000", ["Paul is sad."]),
        ("paul is sad. the old red house costs $1,250.50 now.", ["paul is sad."]),
        ('"Paul is sad. Where is Mr. Brown with the old red book?"', ['"Paul is sad.']),
        ("Paul is sad. 🦊🦊🦊 My old brother is sad too. Marie is sad.", None),
        ("The big old house of my brother costs $1,250,000.", []),
    ],
)
def test_the_length_limit_cuts_only_between_sentences(page, opened, text, sent):
    sent = [text[:43]] if sent is None else sent  # it ends exactly at the limit
    with opened(max_characters=43):
        page.fill("#source", text)
        message = "marked in red is not translated" if sent else "No sentence ends within"
        expect(page.locator("#problem")).to_contain_text(message)
        expect(page.locator("#translation")).to_have_attribute("aria-busy", "false")
        assert page.sent == sent
        assert page.text_content("#excess") == text.removeprefix("".join(sent))


def test_only_changed_sentences_are_sent_again(page, opened):
    with opened():
        page.fill("#source", "Paul is sad. Marie is sad. Where is the station?")
        shows(page, "Paul est triste. Marie est triste. Où est la gare ?")
        page.sent.clear()
        page.fill("#source", "Paul is sad. My brother is sad. Where is the station?")
        shows(page, "Paul est triste. Mon frère est triste. Où est la gare ?")
        assert page.sent == ["My brother is sad."]


def test_work_is_shown_and_a_request_that_is_no_longer_wanted_is_cancelled(
    page, opened, translator
):
    blocking = BlockingTranslator(translator, should_block=lambda texts: texts == ["Marie is sad."])
    with opened(blocking):
        page.fill("#source", "Paul is sad.")
        shows(page, "Paul est triste.")
        page.fill("#source", "Marie is sad.")
        wait_for(lambda: ["Marie is sad."] in blocking.batches)
        expect(page.locator("#status")).to_have_text("Translating…")
        expect(page.locator("#translation .pending")).to_have_text("Paul est triste.")
        with page.expect_event("requestfailed") as cancelled:
            page.fill("#source", "Where is the station?")
        assert json.loads(cancelled.value.post_data)["texts"] == ["Marie is sad."]
        blocking.gate.set()
        shows(page, "Où est la gare ?")
        expect(page.locator("#problem")).to_be_hidden()


def test_reload_and_back_keep_the_text_and_its_translation(page, opened):
    with opened():
        page.fill("#source", "Paul is sad.")
        page.reload()
        shows(page, "Paul est triste.")
        page.click("text=API")
        page.wait_for_url("**/docs")
        page.go_back()
        shows(page, "Paul est triste.")
        expect(page.locator("#source")).to_have_value("Paul is sad.")


def test_doubts_and_repairs_are_shown_where_they_belong(page, opened, translator):
    with opened():
        page.fill("#source", "🦊 Paul is sad. Wer bist du und warum? Where is the statoin?")
        expect(page.locator(".sentence.doubted")).to_have_text(
            translator.translate(["Wer bist du und warum?"])
        )
        expect(page.locator("#marks mark.repaired")).to_have_text(["statoin"])
        assert "warum" in page.locator("#marks mark").all_text_contents()
        expect(page.locator("#repairs")).to_have_text("Read “statoin” as “station”.")
        page.click("#next")
        expect(page.locator("#picked")).to_have_text("Wer bist du und warum?")
        expect(page.locator("#doubts")).to_contain_text("It expects English.")


def test_another_language_is_named_without_a_click_and_not_shown_as_a_translation(page, opened):
    notice = page.locator("#unfamiliar")
    foreign = [
        "أين محطة القطار؟",
        "איפה תחנת הרכבת?",
        "रेलवे स्टेशन कहाँ है?",
        "기차역이 어디에 있습니까?",
    ]
    with opened():
        for text in [*foreign, "\n".join(foreign)]:
            page.fill("#source", text)
            expect(notice).to_have_text("The model knows none of these words. It expects English.")
            expect(page.locator("#translation")).to_be_hidden()
            expect(page.locator("#copy")).to_be_disabled()
        page.fill("#source", "Paul is sad. Wer bist du und warum? Wir haben keine Zeit.")
        expect(notice).to_contain_text("2 of 3 sentences are unlike")
        expect(notice).to_contain_text("It expects English.")
        expect(page.locator("#translation")).to_be_visible()
        page.fill("#source", "Paul is sad.")
        shows(page, "Paul est triste.")
        expect(notice).to_be_hidden()


def test_each_line_of_a_list_stays_a_line(page, opened):
    lines = ["milk 2 bottles $3.50", "bread 3 loaves $6.20", "eggs 1 box $4.10"]
    with opened():
        page.fill("#source", "\n".join(lines))
        expect(page.locator("#translation")).to_have_attribute("aria-busy", "false")
        assert page.sent == lines
        translated = page.text_content("#translation").split("\n")
        assert [re.findall(r"\$\d\.\d\d", line) for line in translated] == [
            [line.split()[-1]] for line in lines
        ]


EMAIL = """Dear Mr. Brown,

I am writing to say that last week I gave the old red book to
Mary and her brother. They liked it very much, and would like
another one.

> did you say that
> it was red?

milk
bread
- one thing to do
- another thing

Best regards,
Paul"""


def test_wrapped_lines_are_joined_only_if_the_user_asks(page, opened):
    with opened():
        page.fill("#source", EMAIL)
        expect(page.locator("#copy")).to_be_enabled()
        assert page.text_content("#translation").count("\n") == EMAIL.count("\n")
        page.check("#join")
        expect(page.locator("#copy")).to_be_enabled()
        page.sent.clear()
        page.reload()
        expect(page.locator("#copy")).to_be_enabled()
        assert page.sent == [
            "Dear Mr. Brown,",
            "I am writing to say that last week I gave the old red book to Mary and her brother.",
            "They liked it very much, and would like another one.",
            "> did you say that it was red?",
            *("milk", "bread", "- one thing to do", "- another thing", "Best regards,", "Paul"),
        ]
        page.click("#clear")
        page.fill("#source", EMAIL)
        expect(page.locator("#join")).not_to_be_checked()


def test_it_asks_for_the_key(page, opened):
    with opened(key="secret"):
        page.fill("#source", "Paul is sad.")
        expect(page.locator("#problem")).to_have_text("Enter the key to translate.")
        page.fill("#key", "secret")
        shows(page, "Paul est triste.")


def test_the_page_of_another_server_cannot_make_it_work(page, opened, translator):
    blocking = BlockingTranslator(translator, should_block=lambda texts: False)
    with serving(create_app(blocking, ServeConfig(), {})) as other, opened() as port:
        page.goto(f"http://127.0.0.1:{port}/health")  # which has no policy to stop the request
        address = f"http://127.0.0.1:{other}/translate"
        options = {"method": "POST", "mode": "no-cors", "body": '{"texts": ["Paul"]}'}
        with page.expect_response(address) as response:
            page.evaluate(
                "([url, options]) => fetch(url, options).catch(() => {})", [address, options]
            )
        assert response.value.status == 403 and blocking.batches == []
