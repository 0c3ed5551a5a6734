"""How often an act gets its exact title, by weights that were learnt without its corpus.

    python -m benchmarks.titles --split test
    python -m benchmarks.titles --built-in  # the shipped weights, or another commit's reader

Each act is read as a plain file: a model-written letterhead, its title, and its text as the corpus has it.
The title is on one line, wrapped, or broken after its number or date. The validation rows have other
letterheads than the test rows. `title_phrases.toml` is always learnt from, so the commonest words of each
language are known. Many French texts print their title again, so a second figure accepts that printing too.
"""

import argparse
import gzip
import json
import random
import re
import textwrap
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from unittest.mock import patch

from lexstream.pipelines.reading.reader import read_document
from tests.support.environment import SHARED

CORPORA = SHARED / "data/corpora"
THESAURUS = SHARED / "data/taxonomies/eurovoc_thesaurus.json.gz"
GREEK_TRAINING = "greek_acts_unlabelled"  # `greek_acts` has test rows only
LETTERHEADS = {  # "|" ends a line
    "validation": {
        "eu_acts_fr": [
            "PRÉFECTURE DU LITTORAL|Bureau des affaires européennes|12, quai des Brumes|29200 Brest",
            "Recueil des textes en vigueur|Mise à jour : 4 mai 2031",
            "Aller au contenu|Rechercher|Mon compte|Accueil > Droit > Europe",
            "ACTES LÉGISLATIFS",
            "Cabinet Morel & Associés|Note interne – ne pas diffuser|Lyon, le 2 avril 2031",
            "Document fourni à titre d'information, seul le texte publié fait foi.",
        ],
        "swiss_acts": [
            "Schweizerische Eidgenossenschaft|Confédération suisse|Confederazione Svizzera",
            "Systematische Rechtssammlung|814.201",
            "KANTON OBERLAND|Staatskanzlei|Postfach 12, 3000 Bern|Telefon 031 000 00 00",
            "Zur Navigation|Suche|Kontakt|Sie sind hier: Recht > Erlasse",
            "AMTLICHE SAMMLUNG|2031 Nr. 44|Bern, 3. März 2031",
            "Dieser Text ist eine provisorische Fassung.",
        ],
        "norwegian_acts": [
            "STATSFORVALTEREN I NORDVIK|Postboks 44, 0030 Oslo|Vår ref.: 31/442",
            "Hopp til innhold|Meny|Søk|Du er her: Rettskilder",
            "LOVER OG FORSKRIFTER|Hefte 4 – 2031",
            "Utskrift fra regelverksbasen 03.04.2031 12:10",
            "Fjordvik kommune|Rådmannens kontor|Bergen, 4. mai 2031",
            "Dette dokumentet er bare til orientering.",
        ],
        "greek_acts": [
            "ΕΛΛΗΝΙΚΗ ΔΗΜΟΚΡΑΤΙΑ|ΥΠΟΥΡΓΕΙΟ ΝΗΣΩΝ|ΔΙΕΥΘΥΝΣΗ ΛΙΜΕΝΩΝ|Πειραιάς, 4 Μαΐου 2031",
            "Τράπεζα Νομικών Κειμένων|Εκτύπωση: 03/04/2031",
            "Μετάβαση στο περιεχόμενο|Αναζήτηση|Νομοθεσία > Κείμενα",
            "ΔΙΑΤΑΓΜΑΤΑ",
            "ΔΙΚΗΓΟΡΙΚΟΣ ΣΥΛΛΟΓΟΣ ΝΗΣΩΝ|Οδός Λιμένος 4, 18531 Πειραιάς|Τηλ.: 210 0000000",
            "Ανεπίσημη κωδικοποίηση για ενημέρωση του κοινού.",
        ],
    },
    "test": {
        "eu_acts_fr": [
            "CHAMBRE DE COMMERCE DES TROIS VALLÉES|Pôle juridique|BP 204 – 73000 Chambéry|Tél. 04 00 00 00",
            "Bulletin de veille réglementaire|Numéro 118 – septembre 2032",
            "Menu principal|Actualités|Nos publications|Se connecter|Partager cette page",
            "II|(Actes non législatifs)|DIRECTIVES",
            "GRAND-DUCHÉ DE BELVAL|Mémorial A|N° 412 du 9 juin 2032",
            "Copie certifiée conforme|Dossier 2032/AB/17|Bruxelles, le 18 janvier 2032",
            "Avertissement : cette reproduction n'engage pas son éditeur.|Page 1/14",
            "Université de Montclair|Faculté de droit|Centre de documentation européenne",
        ],
        "swiss_acts": [
            "Eidgenössisches Departement für Seen und Berge|Generalsekretariat|CH-3003 Bern",
            "AS 2032 1187|www.erlasse.example|Massgebend ist die signierte elektronische Fassung",
            "Hauptmenü|Aktuell|Themen|Dokumentation|Seite teilen",
            "BUNDESRECHT",
            "Anwaltskanzlei Aebi & Partner|Seestrasse 41|8002 Zürich|Zürich, 18. Januar 2032",
            "Mitteilungsblatt der Gemeinde Talwil|27. Jahrgang, Heft 9|Seite 3",
            "Hinweis: Dieser Ausdruck wird nicht nachgeführt.|Gedruckt am 09.06.2032",
            "Universität Hochfeld|Rechtswissenschaftliche Fakultät|Materialien zur Vorlesung",
        ],
        "norwegian_acts": [
            "DET KONGELIGE KYST- OG FJELLDEPARTEMENT|Juridisk avdeling|0032 Oslo",
            "Regelverksnytt|Nr. 9 – september 2032|Årgang 27",
            "Hovedmeny|Aktuelt|Tema|Logg inn|Del denne siden",
            "GJELDENDE RETT",
            "Advokatfirmaet Brekke & Vik AS|Strandgata 41|9008 Tromsø|Tromsø, 18. januar 2032",
            "Kunngjort 09.06.2032 kl. 14.30|PDF-versjon",
            "Merk: Utskriften blir ikke oppdatert.|Side 1/14",
            "Universitetet i Havnes|Det juridiske fakultet|Kompendium våren 2032",
        ],
        "greek_acts": [
            "ΑΠΟΚΕΝΤΡΩΜΕΝΗ ΔΙΟΙΚΗΣΗ ΟΡΕΩΝ|ΓΡΑΦΕΙΟ ΣΥΝΤΟΝΙΣΤΗ|Τ.Κ. 45110 Ιωάννινα",
            "Δελτίο Νομικής Ενημέρωσης|Έτος 27ο – Σεπτέμβριος 2032",
            "Κεντρικό μενού|Νέα|Επικοινωνία|Σύνδεση|Κοινοποίηση σελίδας",
            "ΙΣΧΥΟΥΣΑ ΝΟΜΟΘΕΣΙΑ",
            "Δικηγορική Εταιρεία Αλεξίου και Συνεργάτες|Λεωφόρος Νίκης 41|Θεσσαλονίκη, 18 Ιανουαρίου 2032",
            "ΑΚΡΙΒΕΣ ΑΝΤΙΓΡΑΦΟ|Φάκελος 2032/ΑΒ/17",
            "Προσοχή: η εκτύπωση δεν ενημερώνεται.|Σελ. 1/14",
            "ΒΟΥΛΗ ΤΩΝ ΕΛΛΗΝΩΝ|Βιβλιοθήκη|Ψηφιακή συλλογή",
        ],
    },
}
_NUMBER_OR_DATE = re.compile(r"(ΑΡΙΘ\S* \d+| \d{4}) ")


def acts(corpus: str, split: str) -> list[dict[str, str]]:
    name = GREEK_TRAINING if (corpus, split) == ("greek_acts", "validation") else corpus
    with gzip.open(CORPORA / f"{name}.jsonl.gz", "rt", encoding="utf-8") as file:
        rows = [row for row in map(json.loads, file) if row.get("split", split) == split]
    return rows[::12] if name == GREEK_TRAINING else rows


def as_file(act: dict[str, str], letterheads: list[str], rng: random.Random) -> bytes:
    title = act["title"]
    layouts = [title, title, textwrap.fill(title, 80), _NUMBER_OR_DATE.sub(r"\1\n", title, count=1)]
    blocks = [rng.choice(letterheads).replace("|", "\n"), rng.choice(layouts), act["text"][:6_000]]
    return rng.choice(["\n", "\n\n"]).join(blocks).encode()


def is_right(found: str | None, act: dict[str, str]) -> bool:
    """To the letter, but for spaces, and for what cleaning does to look-alike letters."""
    cleaned = read_document(json.dumps({"title": act["title"], "text": act["title"]}).encode()).title
    return "".join((found or "").split()) == "".join((cleaned or "").split())


def is_reprint(found: str | None, act: dict[str, str]) -> bool:
    """The whole title as the act's text prints it again, perhaps in capitals or with "No" for "n°"."""
    is_printed = "".join((found or "").split()) in "".join(act["text"].split())
    return is_printed and _letters(found or "") == _letters(act["title"])


def _letters(title: str) -> str:
    return re.sub(r"\W", "", re.sub("[°º]", "o", title).casefold())


def learnt_without(corpus: str) -> AbstractContextManager[object]:
    training = import_module("lexstream.pipelines.training.titles")  # an older commit has none
    others = [name for name in training.CORPORA if not name.startswith(corpus)]
    weights = training.learn(CORPORA, THESAURUS, others)
    return patch.object(training.wording, "built_in_weights", lambda: weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=list(LETTERHEADS), default="validation")
    parser.add_argument("--built-in", action="store_true")
    parser.add_argument("--show", type=int, default=0, help="how many mistakes to print for each corpus")
    options = parser.parse_args()
    for corpus, letterheads in LETTERHEADS[options.split].items():
        rows, rng = acts(corpus, options.split), random.Random(0)
        with nullcontext() if options.built_in else learnt_without(corpus):
            found = [(read_document(as_file(act, letterheads, rng)).title, act) for act in rows]
        wrong = [(title, act) for title, act in found if not is_right(title, act)]
        exact = 1 - len(wrong) / len(rows)
        wrong = [(title, act) for title, act in wrong if not is_reprint(title, act)]
        either = 1 - len(wrong) / len(rows)
        print(
            f"{corpus}: {exact:.1%} of {len(rows)}, or {either:.1%} with the text's own printing", flush=True
        )
        for title, act in wrong[: options.show]:
            print(f"  found  {title}\n  wanted {act['title']}")


if __name__ == "__main__":
    main()
