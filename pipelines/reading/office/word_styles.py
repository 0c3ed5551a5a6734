"""Which styles hide text, in a Word document or RTF (ECMA-376, 17.7.3)."""

from collections.abc import Mapping
from dataclasses import dataclass

from lexstream.pipelines.reading.office.word_lists import MAX_INHERITANCE, attribute, is_on

# What follows one of these is a former state, concerns only some cells, or belongs to no style.
_AFTER_STYLE = frozenset(["rPrChange", "tblStylePr", "pPrDefault", "abstractNum", "p"])


@dataclass
class _Style:
    parent: str | None = None
    hides: bool | None = None  # None leaves it to the parent


class HidingStyles:
    """Learns the styles, and then says whether text in given styles is hidden."""

    def __init__(self) -> None:
        self.styles: dict[str | None, _Style] = {}
        self.defaults: dict[str, str] = {}  # by the type of style
        self.document = _Style()
        self.has_any = False
        self.style = _Style()

    def open_style(self, style_id: str | None) -> None:
        """What is learnt next belongs to this style, or to none."""
        self.style = _Style()
        if style_id is not None:
            self.styles[style_id] = self.style

    def set_hiding(self, hides: bool) -> None:
        self.style.hides = hides
        self.has_any = True

    def learn(self, name: str, attributes: Mapping[str, str]) -> None:
        """From an element of styles.xml."""
        if name == "style":
            style_id = attribute(attributes, "styleId")
            self.open_style(style_id)
            if attribute(attributes, "default") in ("1", "true", "on"):
                self.defaults[attribute(attributes, "type")] = style_id
        elif name == "rPrDefault":
            self.style = self.document
        elif name in _AFTER_STYLE:
            self.open_style(None)
        elif name == "basedOn":
            self.style.parent = attribute(attributes)
        elif name == "vanish":
            self.set_hiding(is_on(attributes))

    def hide(self, **styles: str | None) -> bool:
        """Takes a style of each type. Hiding is a toggle, so two styles that both hide cancel out."""
        if not self.has_any:
            return False
        by_default = bool(self.document.hides)
        stated = [self._stated(style or self.defaults.get(kind)) for kind, style in styles.items()]
        is_toggled = stated.count(not by_default) % 2 == 1
        return by_default != is_toggled

    def _stated(self, style_id: str | None) -> bool | None:
        for _ in range(MAX_INHERITANCE):
            style = self.styles.get(style_id)
            if style is None:
                break
            if style.hides is not None:
                return style.hides
            style_id = style.parent
        return None
