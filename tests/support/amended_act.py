"""An invented act, its amended version and the notice of its repeal."""

TITLE = "COUNCIL REGULATION (EU) 2019/124 of 30 May 2019 fixing the fishing opportunities for cod"
ACT = f"""{TITLE}
THE COUNCIL OF THE EUROPEAN UNION,
Whereas:
(1) The stock of cod in the North Sea is overfished, and the fleets that depend on it need certainty.
(2) Fishing opportunities should therefore be fixed in the light of the best scientific advice.
HAS ADOPTED THIS REGULATION:
Article 1
Scope
This Regulation applies to fishing vessels that catch ‘cod’ under Regulation (EU) No 1380/2013 (1), \
even as by-catch.
Article 2
Quotas
1. The quota for cod in the North Sea shall not exceed 1 000 tonnes, of which the \
Member States may keep back 2,5 % for the next year.
2. For the purposes of Article 1(2) and (3), the master of a fishing vessel shall:
(a) keep the catch at -18 degrees;
(b) report it within ten (10) days.
Article 3
Landing of catches
Catches shall be weighed in port.
Article 4
This Regulation shall enter into force on the day following that of its publication.
Done at Brussels, 30 May 2019.
For the Council
(1) OJ L 354, 28.12.2013, p. 22.
ANNEX I
Nets
The mesh of a net shall be no smaller than 120 millimetres.
"""
_COVER = f"""02019R0124 — EN — 01.03.2021 — 001.001
►B {TITLE}
(OJ L 12, 3.6.2019, p. 1)
Amended by:
►M1 COUNCIL REGULATION (EU) 2021/77 of 2 February 2021
L 31
▼B
{TITLE}
"""
_INSERTED = """Article 2a
Value added tax
Member States may apply a reduced rate of value added tax (VAT) to supplies by \
taxable persons under the common system of VAT.
"""
AMENDED = _COVER + ACT[ACT.index("Article 1\n") :].replace("1 000", "750").replace(
    "Article 3\nLanding of catches\nCatches shall be weighed in port.\n", _INSERTED
)
NOTICE = f"""{TITLE}
(OJ L 12, 3.6.2019, p. 1)
Repealed by:
Council Regulation (EU) 2023/55 of 2 January 2023
"""
