from pathlib import Path

from support import write_tsv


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
