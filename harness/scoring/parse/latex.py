"""LaTeX as the plain text that it shows."""

import re
from collections.abc import Iterator

Edit = tuple[int, int, str]
"""A span, and what stands in its place."""

_MATH = re.compile(
    r"(?<![\\\w])(?:\$\$(?P<display>[^$]{1,400}+)\$\$|\$ (?P<spaced>[0-9.,{}]{1,30}+ ?\\[^$\n]{1,60}?) \$"
    r"|\$(?! )(?P<inline>(?:[^$\n\\]|\\.){1,200}+)(?<! )\$(?![0-9]))"
    r"|\\\((?P<round>(?:[^\\\n]|\\[^()]){1,400}+)\\\)|\\\[(?P<square>(?=[^\]]{0,400}?(?:=|\\[a-z%]))(?:[^\\]|\\[^\[\]]){1,400}+)\\\]"
    r"|(?P<bare>\\(?:boxed|text\w{0,2}|math\w{2}|[dt]?frac|num|SI)(?:\{(?:[^{}\n]|\{[^{}\n]{0,80}+\}){0,200}+\}){1,2})"
    r"|(?:(?<=[0-9])|(?<=[0-9] )(?=\\[tc]))(?P<loose>\{,\}|\\[,;](?![0-9])|\\(?:times|cdot) ?10\^\{?-?[0-9]{1,2}\}?)"
)
_OPENS = re.compile(r"[$\\{]")
_PROSE = re.compile(r"(?<![\\{a-zA-Z])[a-zA-Z]{2,}[ ,.]|[ ,.][a-zA-Z]{2,}$|[-/,(]$")
_TOKEN = re.compile(
    r"\^\{?\\circ\}? ?|\\mu ?|\\[a-zA-Z]+|(?P<group>(?<=[0-9])\\[,;](?=[0-9]{3}(?![0-9])))|\\[,;:! %$]|\}\{|[{}~]"
)
_SHOWN = {
    r"\times": "×", r"\cdot": "×", r"\pm": "±", r"\approx": "≈", r"\sim": "~", r"\le": "≤", r"\leq": "≤", r"\ge": "≥",
    r"\geq": "≥", r"\lt": "<", r"\gt": ">", r"\mu": "µ", r"\degree": "°", r"\euro": "€", r"\pounds": "£", r"\%": "%",
    r"\percent": "%", r"\$": "$", r"\,": " ", r"\;": " ", r"\:": " ", "\\": " ", "~": " ", r"\quad": " ", r"\to": "→",
}  # fmt: skip


def plain_math(text: str) -> Iterator[Edit]:
    """The edits that make `$9{,}500\\,\\text{mg}$` read '9,500 mg'. Dollar signs around prose stay dollars."""
    at = 0
    for opening in _OPENS.finditer(text):
        if opening.start() < at or not (math := _MATH.match(text, opening.start())):
            continue
        start, end = math.span(math.lastgroup or 0)
        if math[0][0] == "$" and "\\" not in math[0] and _PROSE.search(text, start, end):
            continue
        yield math.start(), start, ""
        for token in _TOKEN.finditer(text, start, end):
            shown = "," if token["group"] else "°" if token[0][0] == "^" else _SHOWN.get(token[0].rstrip(" "), "")
            if token[0] == "}{":
                shown = "/" if "frac" in math[0] else " "
            yield *token.span(), shown
        yield end, math.end(), ""
        at = math.end()
