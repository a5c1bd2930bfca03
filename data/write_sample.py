"""Write `sample.tsv` from sentence templates. `README.md` in this folder says what it is for."""

import random
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

Pair = tuple[str, str]
pick = random.Random(1).choice


class Subject(NamedTuple):
    en: str
    fr: str
    person: int  # 0 to 5: je, tu, il, nous, vous, ils
    feminine: bool = False


class Noun(NamedTuple):
    en: str
    fr: str
    gender: str


def table(text: str) -> list[list[str]]:
    """Parse rows that are separated by `;`, with cells that are separated by `/`."""
    return [[cell.strip() for cell in row.split("/")] for row in text.split(";")]


SUBJECTS = [
    Subject(en, fr, int(person), gender == "f")
    for en, fr, person, gender in table(
        """I/je/0/m; I/je/0/m; you/tu/1/m; he/il/2/m; she/elle/2/f; we/nous/3/m; we/nous/3/m;
        they/ils/5/m; my brother/mon frère/2/m; my sister/ma sœur/2/f; your mother/ta mère/2/f;
        our neighbour/notre voisin/2/m; the children/les enfants/5/m; my parents/mes parents/5/m;
        the girls/les filles/5/f; the doctor/le médecin/2/m; Marie/Marie/2/f; Paul/Paul/2/m;
        Nadia/Nadia/2/f; Hugo/Hugo/2/m; Emma/Emma/2/f; Karim/Karim/2/m"""
    )
]
THINGS = [
    Noun(*row)
    for row in table(
        """book/livre/m; bag/sac/m; coat/manteau/m; hat/chapeau/m; bike/vélo/m; phone/téléphone/m;
        pen/stylo/m; umbrella/parapluie/m; computer/ordinateur/m; notebook/cahier/m; car/voiture/f;
        key/clé/f; shirt/chemise/f; cup/tasse/f; suitcase/valise/f; watch/montre/f; lamp/lampe/f;
        scarf/écharpe/f; plate/assiette/f; jacket/veste/f; bottle/bouteille/f; guitar/guitare/f"""
    )
]
PLACES = [
    Noun(*row)
    for row in table(
        """station/gare/f; market/marché/m; library/bibliothèque/f; beach/plage/f; museum/musée/m;
        airport/aéroport/m; hotel/hôtel/m; bakery/boulangerie/f; bank/banque/f; park/parc/m;
        restaurant/restaurant/m; pharmacy/pharmacie/f; pool/piscine/f; cinema/cinéma/m"""
    )
]
COLOURS = table(
    """red/rouge/rouge; blue/bleu/bleue; green/vert/verte; black/noir/noire; white/blanc/blanche;
    yellow/jaune/jaune; grey/gris/grise"""
)
MOODS = table(
    """tired/fatigué/fatiguée; happy/content/contente; calm/calme/calme; ill/malade/malade;
    busy/occupé/occupée; sad/triste/triste; worried/inquiet/inquiète; surprised/surpris/surprise"""
)
# Each verb has its English base form, third person and past, then a French infinitive in -er.
TRANSITIVE_VERBS = table(
    """buy/buys/bought/acheter; find/finds/found/trouver; forget/forgets/forgot/oublier;
    bring/brings/brought/apporter; clean/cleans/cleaned/nettoyer; borrow/borrows/borrowed/emprunter;
    hide/hides/hid/cacher; draw/draws/drew/dessiner"""
)
INTRANSITIVE_VERBS = table(
    """work/works/worked/travailler; sing/sings/sang/chanter; dance/dances/danced/danser;
    cook/cooks/cooked/cuisiner; study/studies/studied/étudier; play/plays/played/jouer"""
)
FOODS = table(
    """coffee/du café; tea/du thé; water/de l'eau; bread/du pain; cheese/du fromage; rice/du riz;
    soup/de la soupe; milk/du lait; apples/des pommes; eggs/des œufs; fish/du poisson"""
)
HABITS = table(
    """every day/tous les jours; on Mondays/le lundi; on Sundays/le dimanche; at home/à la maison;
    in the morning/le matin; in the evening/le soir; with friends/avec des amis; here/ici"""
)
PAST = table("yesterday/hier; this morning/ce matin; last week/la semaine dernière")
FUTURE = table("tomorrow/demain; tonight/ce soir; next week/la semaine prochaine")
SPOTS = table(
    """on the table/sur la table; under the bed/sous le lit; in the kitchen/dans la cuisine;
    behind the door/derrière la porte; in the garden/dans le jardin; on the chair/sur la chaise"""
)
CITIES = table("Paris/Paris; Lyon/Lyon; London/Londres; Montreal/Montréal; Dakar/Dakar")
BE_EN = ["am", "are", "is", "are", "are", "are"]
BE = ["suis", "es", "est", "sommes", "êtes", "sont"]
HAVE = ["ai", "as", "a", "avons", "avez", "ont"]
GO = ["vais", "vas", "va", "allons", "allez", "vont"]
WANT = ["veux", "veux", "veut", "voulons", "voulez", "veulent"]
ENDINGS = ["e", "es", "e", "ons", "ez", "ent"]


def starts_with_vowel(word: str) -> bool:
    return word[0] in "aeiouéœh"


def the(noun: Noun) -> str:
    return f"{'le' if noun.gender == 'm' else 'la'} {noun.fr}"


def to_the(place: Noun) -> str:
    return (
        f"au {place.fr}"
        if place.gender == "m" and not starts_with_vowel(place.fr)
        else f"à {the(place)}"
    )


def with_possessive(noun: Noun) -> Pair:
    en, masculine, feminine = pick(table("my/mon/ma; your/ton/ta; his/son/sa; our/notre/notre"))
    possessive = masculine if noun.gender == "m" or starts_with_vowel(noun.fr) else feminine
    return f"{en} {noun.en}", f"{possessive} {noun.fr}"


def some_thing() -> Pair:
    noun, colour = pick(THINGS), pick(COLOURS)
    article, form = ("un", colour[1]) if noun.gender == "m" else ("une", colour[2])
    coloured = f"a {colour[0]} {noun.en}", f"{article} {noun.fr} {form}"
    return pick([coloured, with_possessive(noun), (f"the {noun.en}", the(noun))])


def agreeing(who: Subject, base: str, third_singular: str) -> str:
    """Return the form of an English verb that agrees with the subject `who`."""
    return third_singular if who.person == 2 else base


def feeling(who: Subject) -> Pair:
    mood = pick(MOODS)
    form = mood[1 + who.feminine]
    form += "s" * (who.person > 2 and not form.endswith("s"))
    en, fr = pick(table("{}/{}; {} very/{} très; {} not/ne {} pas; {} still/{} encore"))
    return (
        f"{who.en} {en.format(BE_EN[who.person])} {mood[0]}.",
        f"{who.fr} {fr.format(BE[who.person])} {form}.",
    )


def habit(who: Subject) -> Pair:
    verb, when = pick(INTRANSITIVE_VERBS), pick(HABITS)
    en, fr = agreeing(who, verb[0], verb[1]), verb[3][:-2] + ENDINGS[who.person]
    negated = f"{agreeing(who, 'do', 'does')} not {verb[0]}", f"ne {fr} pas"
    en, fr = pick([(en, fr), negated])
    return f"{who.en} {en} {when[0]}.", f"{who.fr} {fr} {when[1]}."


def did(who: Subject) -> Pair:
    verb, thing, when = pick(TRANSITIVE_VERBS), some_thing(), pick(PAST)
    rest = f"{who.fr} {HAVE[who.person]} {verb[3][:-2]}é {thing[1]} {when[1]}"
    statement = f"{who.en} {verb[2]} {thing[0]} {when[0]}.", f"{rest}."
    question = f"did {who.en} {verb[0]} {thing[0]} {when[0]}?", f"est-ce que {rest} ?"
    return pick([statement, statement, question])


def will(who: Subject) -> Pair:
    verb, thing, when = pick(TRANSITIVE_VERBS), some_thing(), pick(FUTURE)
    return (
        f"{who.en} {BE_EN[who.person]} going to {verb[0]} {thing[0]} {when[0]}.",
        f"{who.fr} {GO[who.person]} {verb[3]} {thing[1]} {when[1]}.",
    )


def went(who: Subject) -> Pair:
    place, when = pick(PLACES), pick(PAST)
    gone = "allé" + "e" * who.feminine + "s" * (who.person > 2)
    return (
        f"{who.en} went to the {place.en} {when[0]}.",
        f"{who.fr} {BE[who.person]} {gone} {to_the(place)} {when[1]}.",
    )


def wants(who: Subject) -> Pair:
    food, place, city = pick(FOODS), pick(PLACES), pick(CITIES)
    en, fr = pick(
        [
            (f"some {food[0]}", food[1]),
            (f"to buy {food[0]}", f"acheter {food[1]}"),
            (f"to go to the {place.en}", f"aller {to_the(place)}"),
            (f"to live in {city[0]}", f"vivre à {city[1]}"),
        ]
    )
    return f"{who.en} {agreeing(who, 'want', 'wants')} {en}.", f"{who.fr} {WANT[who.person]} {fr}."


def whereabouts(who: Subject) -> Pair:
    thing, spot, place = with_possessive(pick(THINGS)), pick(SPOTS), pick(PLACES)
    en, fr = pick([thing, (f"the {place.en}", the(place))])
    know = ["sais", "sais", "sait", "savons", "savez", "savent"][who.person]
    unaware = (
        f"{who.en} {agreeing(who, 'do', 'does')} not know where {en} is.",
        f"{who.fr} ne {know} pas où est {fr}.",
    )
    placed = f"{thing[0]} is {spot[0]}.", f"{thing[1]} est {spot[1]}."
    return pick([(f"where is {en}?", f"où est {fr} ?"), placed, unaware])


def errand(_: Subject) -> Pair:
    noun, place, food = pick(THINGS), pick(PLACES), pick(FOODS)
    price, hour = pick(range(2, 100)), pick(range(6, 12))
    this = "cette" if noun.gender == "f" else "cet" if starts_with_vowel(noun.fr) else "ce"
    return pick(
        [
            (f"this {noun.en} costs {price} euros.", f"{this} {noun.fr} coûte {price} euros."),
            (f"how much is this {noun.en}?", f"combien coûte {this} {noun.fr} ?"),
            (f"the {place.en} opens at {hour}.", f"{the(place)} ouvre à {hour} heures."),
            (f"I would like some {food[0]}, please.", f"je voudrais {food[1]}, s'il vous plaît."),
        ]
    )


def reason(who: Subject) -> Pair:
    other = pick([subject for subject in SUBJECTS if subject != who])
    first, second = pick([went, wants])(who), feeling(other)
    en, fr = pick([(" because", " parce que"), (", but", ", mais")])
    return f"{first[0][:-1]}{en} {second[0]}", f"{first[1][:-1]}{fr} {second[1]}"


def capitalized(sentence: str) -> str:
    return sentence[0].upper() + sentence[1:]


def elided(french: str) -> str:
    """Apply French elision, as in "j'ai" for "je ai"."""
    return re.sub(r"\b(j|n|l|qu)[ea] (?=[aeiouéE]|hôtel)", r"\1'", french)


def main() -> None:
    templates: list[Callable[[Subject], Pair]] = [feeling, habit, did, will, went, wants]
    templates += [whereabouts, errand, reason]
    pairs: dict[str, str] = {}
    while len(pairs) < 4000:
        english, french = pick(templates)(pick(SUBJECTS))
        pairs.setdefault(capitalized(english), capitalized(elided(french)))
    rows = "".join(f"{english}\t{french}\n" for english, french in pairs.items())
    Path(__file__).with_name("sample.tsv").write_bytes(f"en\tfr\n{rows}".encode())


if __name__ == "__main__":
    main()
