"""A script that takes a `.doc` on its standard input and writes its text, with office-oxide.

It runs apart from the worker, since that parser is native code. It imports nothing of ours, to start quickly.
"""

import json
import sys
from collections.abc import Iterator
from typing import Any

REFUSED, LOST_NUMBERS = 3, 4  # its exit statuses besides 0
# Headers and footers are not among these.
_CHILDREN = ("sections", "elements", "rows", "cells", "items", "content", "nested")
_MARKS = {"line_break": "\n", "footnote_ref": "\3", "endnote_ref": "\3"}


def _is_contents_line(node: dict[str, Any]) -> bool:
    return str(node.get("hyperlink")).startswith("#_Toc")


def _nodes(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, list):
        for child in node:
            yield from _nodes(child)
    elif isinstance(node, dict) and node.get("marker") != "comment" and not _is_contents_line(node):
        yield node
        for key in _CHILDREN:
            if key in node:
                yield from _nodes(node[key])


def _main() -> int:
    import office_oxide

    try:
        tree = office_oxide.Document.from_bytes(sys.stdin.buffer.read(), "doc").to_ir_json()
    except office_oxide.OfficeOxideError as error:
        print(error, file=sys.stderr)
        return REFUSED
    status = 0
    for node in _nodes(json.loads(tree)):
        kind = node.get("type", "")
        text = "\n" if kind in ("paragraph", "heading") else _MARKS.get(kind) or node.get("text", "")
        sys.stdout.buffer.write(text.encode(errors="replace"))
        status = LOST_NUMBERS if node.get("ordered") else status
    return status


if __name__ == "__main__":
    sys.exit(_main())
