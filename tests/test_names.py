import ast
from collections import Counter

from tests.support.environment import ROOT


def test_no_name_stands_for_two_types():
    folders = [ROOT / top for top in ("schemas", "pipelines", "workers", "lexstream")]
    files = [file for folder in folders for file in folder.rglob("*.py")]
    nodes = [node for file in files for node in ast.parse(file.read_text()).body]
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef) and node.name[0] != "_")
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []
