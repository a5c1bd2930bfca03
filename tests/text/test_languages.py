import pytest

from seq2seq.text import languages

pytestmark = pytest.mark.quick


def test_languages_are_known_by_code_and_name():
    assert {languages.identify(label) for label in ["FR", "fra", "fr-CA", "French"]} == {"fr"}
    assert languages.canonical("cmn") == languages.canonical("zh_Hant") == "zh"
    assert languages.tag_of_name("Français", ["fr"]) == "fr"
    assert languages.identify("comment") is None


@pytest.mark.parametrize(
    ("wanted", "tags", "expected"),
    [
        ("en", ["en-US", "enm", "de"], ["en-US"]),
        ("en", ["en-US", "eng"], ["eng"]),
        ("fr-CA", ["fr", "fr-FR"], ["fr"]),
        ("zh", ["cmn_Hans", "yue"], ["cmn_Hans"]),
        ("zh-TW", ["zh-Hans", "zh-Hant"], ["zh-Hant"]),
        ("sr-Latn", ["sr-Cyrl", "sr-Latn-RS"], ["sr-Latn-RS"]),
        ("es-419", ["es-ES", "es-MX"], ["es-MX"]),
        ("no", ["nb", "nn", "da"], ["nb"]),
        ("hr", ["bs", "sr-Latn"], []),
        ("id", ["ms"], []),
        ("ipa", ["IPA", "fr"], ["IPA"]),
        ("French", ["fr-FR"], ["fr-FR"]),
    ],
)
def test_the_closest_tags(wanted, tags, expected):
    assert languages.closest(tags, wanted) == expected
