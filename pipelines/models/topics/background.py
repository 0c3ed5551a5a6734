"""Model-written stand-ins for "any law" and "any topic", which the encoder reads in every language.

Much of a law's vector only says that it is a law, and much of a name's only that it is a name. Taking those
parts away is worth more than any other step, and must work with no documents and with two topics.
"""

OPENINGS = (
    "Act amending the Act. The following amendments are made to the Act: Section shall read as follows. "
    "Subsection is repealed. This Act enters into force on the date that the Government decides.",
    "Regulation laying down detailed rules for the application of the Regulation. Having regard to the "
    "Treaty, having regard to the proposal, whereas it is necessary, has adopted this Regulation: Article",
    "Ordinance on the implementation of the Federal Act. The Government, on the basis of Article paragraph "
    "of the Act, orders: Chapter General provisions. Subject matter and scope. This Ordinance governs",
    "Presidential decree amending provisions of the decree on the organisation and operation of services. "
    "Article Paragraph of the decree is replaced as follows. The decree applies from its publication.",
    "Law on measures and other provisions. Purpose. This Law lays down the conditions, the procedure, the "
    "competent authorities and their supervision. Definitions. For the purposes of this Law",
    "Decision of the Minister on the requirements, applications and fees. Having regard to the provisions of "
    "the law, we decide: Article The competent authority shall examine the application and issue a permit.",
    "Directive on common rules and repealing the Directive. Official Journal. The Parliament and the "
    "Council, acting in accordance with the legislative procedure. States shall ensure that",
    "An Act to make provision about the powers and duties of certain bodies, and for connected purposes. Be "
    "it enacted as follows: Part Preliminary. Short title, commencement and interpretation.",
)
SUBJECTS = (
    "agriculture", "banking", "civil law", "competition", "criminal law", "culture", "defence", "education",
    "employment", "energy", "environment", "foreign affairs", "health", "housing", "immigration", "industry",
    "public administration", "social security", "taxation", "telecommunications", "trade", "transport",
)  # fmt: skip
