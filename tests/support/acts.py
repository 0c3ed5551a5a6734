"""The invented example acts, with the chapter that each belongs to."""

from tests.support.environment import ROOT

EXAMPLES = ROOT / "examples" / "acts"
AIR = (EXAMPLES / "air-passengers.txt").read_text()  # 07
FISH = (EXAMPLES / "cod-quota.html").read_text()  # 04
VAT = (EXAMPLES / "vat-on-books.txt").read_text()  # 09
# The linear member of eu-directory is unsure of it, so it goes to the network.
DOUBTFUL = "Council Decision on research into the taxation of energy from farms"
GREEK_LAW = (EXAMPLES / "greek-forest-fires.txt").read_text()
EU_ACT_IN_GREEK = (  # 04
    "Κανονισμός (ΕΕ) 2020/9999 του Συμβουλίου για την αλιεία του μπακαλιάρου\n\nΤα κράτη μέλη μεριμνούν ώστε "
    "τα αλιευτικά σκάφη να δηλώνουν τα αλιεύματά τους και να τηρούν τις ποσοστώσεις κάθε έτους."
)
FRENCH = (
    "Règlement fictif sur la pêche du cabillaud\n\nLes États membres veillent à ce que les navires de pêche "
    "déclarent leurs captures et respectent les quotas qui leur sont attribués pour chaque année."
)
TURKISH = (  # no official language
    "Morina balıkçılığı hakkında örnek yönetmelik\n\nÜye devletler, balıkçı gemilerinin avlarını "
    "bildirmesini ve her yıl için kendilerine ayrılan kotalara uymasını sağlar."
)
OMNIBUS = """Regulation on various urgent measures
THE COUNCIL OF THE EUROPEAN UNION,
Whereas:
(1) Several measures are urgent.
(2) Cod is scarce.
HAS ADOPTED THIS REGULATION:
Article 1
Cancelled flights
An air carrier shall compensate passengers whose flight from an airport is cancelled or delayed.
Article 2
Cod quota
Member States shall close the fishery once their fishing vessels have caught the quota for the cod stock.
Article 3
Entry into force
This Regulation shall enter into force on the day of its publication.
It shall be binding in its entirety.
Done at Brussels, 1 May 2020.
"""  # 07, 04 and boilerplate


def chapter(result):
    return result["ranking"][0][0]["id"]
