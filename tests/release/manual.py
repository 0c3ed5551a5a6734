"""What a release's manual shows, which is all that it promises of its interface."""

import re

CODE = re.compile(r"```.*?```|`[^`]+`|^    [^\n]+", re.DOTALL | re.MULTILINE)
METRIC_ROW = re.compile(r"^\| `(lexstream_\w+)` \|([^|]*)\|(.*)", re.MULTILINE)
WORD = re.compile(r"[\w-]+")


class Manual:
    def __init__(self, root):
        files = [root / "README.md", *root.glob("docs/*.md")]
        self.pages = [file.read_text(encoding="utf-8") for file in files]
        self.words_by_page = [set(WORD.findall(" ".join(CODE.findall(page)))) for page in self.pages]

    def shows(self, part, name):
        """Whether one page has every word of the name as code, such as a command's and its flag."""
        words = WORD.findall(re.sub(r"<\d+>", "", name))
        if part in ("requests", "replies"):  # the manual refers to /openapi.json for all of them
            return True
        if part == "variables":  # it says that each setting has one
            words = name.removeprefix("LEXSTREAM_").lower().split("__") if "CONFIG" not in name else [name]
        elif part in ("settings", "recipes", "results"):  # a table of keys need not repeat what holds them
            words = words[1:][-1:]
        return any(page.issuperset(words) for page in self.words_by_page)

    def metrics(self):
        """The labels of each series."""
        series = {}
        for name, labels, meaning in METRIC_ROW.findall("\n".join(self.pages)):
            suffix = "_bucket" if "Histogram" in meaning else ""
            series[name + suffix] = set(WORD.findall(labels))
        return series
