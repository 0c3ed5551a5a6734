"""The invented example acts, with the chapter that each belongs to."""

from tests.support.environment import ROOT

EXAMPLES = ROOT / "examples" / "acts"
AIR = (EXAMPLES / "air-passengers.txt").read_text()  # 07
FISH = (EXAMPLES / "cod-quota.html").read_text()  # 04
VAT = (EXAMPLES / "vat-on-books.txt").read_text()  # 09
FRENCH = (
    "Règlement fictif sur la pêche du cabillaud\n\nLes États membres veillent à ce que les navires de pêche "
    "déclarent leurs captures et respectent les quotas qui leur sont attribués pour chaque année."
)


def chapter(result):
    return result["ranking"][0][0]["id"]
