"""Replacing characters quickly: a text has few distinct ones, and str.replace runs at memory speed."""

from collections.abc import Callable

FEW_REPLACEMENTS = 60  # up to here, one str.replace for each beats a single str.translate
_ASCII = bytes(range(128))


def beyond_ascii(text: str) -> str:
    """Each distinct character that is not ASCII."""
    if text.isascii():
        return ""
    others = text.encode(errors="surrogatepass").translate(None, _ASCII).decode(errors="surrogatepass")
    return "".join(set(others))


def respell(text: str, characters: str, spelling: Callable[[str], str]) -> str:
    """Replaces each of `characters` by its spelling, which `spelling` must itself leave as it is."""
    changes = {old: new for old in characters if (new := spelling(old)) != old}
    if len(changes) > FEW_REPLACEMENTS:
        return text.translate(str.maketrans(changes))
    for old, new in changes.items():
        text = text.replace(old, new)
    return text
