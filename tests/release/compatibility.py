"""What counts as a break between two versions. Whatever today's version only adds is none.

An interface is described as a table from each name to its `kinds` (types, or single values after "="),
`default`, bounds, and whether it is `required`.
"""

LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minItems")
UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxItems")


def lost(released, today, where=""):
    """The places where a JSON value lacks or has changed something of the released one."""
    if isinstance(released, dict) and isinstance(today, dict):
        return [
            place
            for key, value in released.items()
            for place in (lost(value, today[key], f"{where}/{key}") if key in today else [f"{where}/{key}"])
        ]
    if isinstance(released, list) and isinstance(today, list) and len(released) == len(today):
        pairs = enumerate(zip(released, today, strict=True))
        return [place for number, pair in pairs for place in lost(*pair, f"{where}/{number}")]
    return [] if released == today else [f"{where}: {released!r} became {today!r}"]


def input_breaks(released, today):
    """For what users write: all that was accepted still is, and means the same."""
    breaks = _breaks(released, today, _input_break)
    for name, entry in today.items():
        if name not in released and entry.get("required") and entry["parent"] in released:
            breaks[name] = "is new and required"
    return breaks


def output_breaks(released, today):
    """For what users read: every field and known value stays, and no field takes another type."""
    return _breaks(released, today, _output_break)


def _breaks(released, today, compare):
    """What is gone is named without its parts."""
    reasons = {
        name: compare(old, today[name]) if name in today else "is gone" for name, old in released.items()
    }
    gone = tuple(name + mark for name in released.keys() - today.keys() for mark in ".[( ")
    return {name: reason for name, reason in reasons.items() if reason and not name.startswith(gone)}


def _input_break(old, new):
    if refused := _uncovered(old, new):
        return f"no longer takes {refused}"
    if new.get("required") and not old.get("required"):
        return "has become required"
    if "default" in old and lost(old["default"], new.get("default")):
        return f"had the default {old['default']!r}, and has {new.get('default')!r}"
    for bounds, loosest in ((LOWER_BOUNDS, min), (UPPER_BOUNDS, max)):
        for bound in set(bounds) & set(new):
            if bound not in old or loosest(old[bound], new[bound]) != new[bound]:
                return f"has a stricter {bound}"
    return None


def _output_break(old, new):
    if gone := _uncovered(old, new):
        return f"is never {gone} any more"
    if added := _types(new) - _types(old):
        return f"may now be {sorted(added)}"
    return "may now be absent" if old.get("required") and not new.get("required") else None


def _uncovered(old, new):
    """A type covers each of its single values, and a number may be whole."""
    covered = {*new.get("kinds", [])} | ({"integer"} if "number" in new.get("kinds", []) else set())
    return [kind for kind in old.get("kinds", []) if not {kind, kind.partition("=")[0]} & covered]


def _types(entry):
    return {kind.partition("=")[0] for kind in entry["kinds"]}
