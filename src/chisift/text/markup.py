"""Plain text from HTML: without tags, with entities decoded, and with one term for every link.

Texts are seldom well-formed pages, so this is stricter than a browser about what a tag is, and
an element that is never closed hides nothing. Every pattern takes linear time.
"""

import bisect
import functools
import html
import html.entities
import re
from collections.abc import Iterable, Iterator

from chisift.data.strings import Strings

#: The term that stands for a link. Each address is too rare to mark a class.
LINK = "_link_"
#: A text without one of these has no link, and one without ``<`` or ``&`` has no other markup.
_LINK_SIGNS = ("://", ":&#", "www.", "WWW.")

_NAME = r"[a-z][a-z0-9-]*+(?::[a-z][a-z0-9-]*+)?"
#: An attribute needs a value or a known name, so that ``a<b and c>d`` stays text.
_ATTRIBUTE = r"""(?:[\w:@.-]++\s*+=|(?:
    async|checked|controls|defer|disabled|hidden|noshade|nowrap|open|required|selected)\b)"""
_ATTRIBUTES = rf"""\s++(?=(?:[\w-]++\s++){{0,3}}{_ATTRIBUTE})
    (?:=\s*+"[^"]{{0,2000}}+"|=\s*+'[^']{{0,2000}}+'|[^<>])*+"""
#: An address ends at white space, a quote or a tag, escaped or not, or at an unspaced script.
_ADDRESS = r"""(?:[^\s<>"&\u0e00-\u0eff\u2000-\U0010ffff]++|&(?!(?:nbsp|quot|lt|gt);))++"""
_HTML = rf"""
    <(?:(?i:(?P<closing>/)?(?P<tag>{_NAME})(?:{_ATTRIBUTES}|\s*+/?)>)
        |(?P<comment>!--)
        |(?i:(?:!doctype|\?xml)\b[^<>]*+>|!\[(?:cdata\[|endif\]>|if\b[^<>]*+>)))
    |&(?P<entity>\#[0-9]{{1,8}}|\#[xX][0-9a-fA-F]{{1,8}}|[a-zA-Z][a-zA-Z0-9]{{1,31}});"""
_LINK = rf"""(?<![a-zA-Z0-9])(?P<link>
    (?:(?i:(?:https?|ftp):(?://|(?:&\#x2f;|&\#47;){{2}}))|(?:www|WWW)\.(?=\w)){_ADDRESS})"""
#: Links begin with common letters, and are slow to search for, so most texts are spared that.
_WITH_LINKS = f"(?=[<&hHfFwW])(?:{_HTML}|{_LINK})"
#: Feeds and exports escape a whole page. A known tag shows that, where ``&lt;int&gt;`` does not.
_TAGS = "a|b|blockquote|br|div|em|font|h[1-6]|hr|i|img|li|ol|p|span|strong|table|td|tr|u|ul"
_ESCAPED_TAG = re.compile(rf"(?i)&lt;(?:/(?:{_TAGS})&gt;|br ?/?&gt;|(?:{_TAGS}) [\w-]++=)")
_ESCAPE = re.compile(r"&(?:lt|gt|amp|quot|apos|#34|#39);")
_REAL_TAG = re.compile(rf"(?i)</?(?:{_TAGS}|code|pre)\b")
#: What ends each kind of content that a reader never sees.
_ENDS = {
    "comment": re.compile("-->"),
    "script": re.compile(r"</script\s*>", re.IGNORECASE),
    "style": re.compile(r"</style\s*>", re.IGNORECASE),
}
#: These may style part of a word, as in ``<b>W</b>ord``. Any other tag separates words.
_WITHIN_WORDS = frozenset(["b", "big", "em", "font", "i", "mark", "small", "strong", "u", "wbr"])


def without_markup(text: str, unescapes: bool = True) -> str:
    """Return the text that a reader would see, with `LINK` for each link.

    >>> without_markup("it&#39;s <b>dull</b> <3, see http://example.org/a")
    "it's dull <3, see  _link_ "
    """
    if "&" in text:  # which is rare, and far quicker to look for than what `_escapes` needs
        text = _replaced(text, _escapes(text, unescapes))
    return _replaced(text, _replacements(text))


def _escapes(text: str, unescapes: bool) -> Iterator[tuple[int, int, str]]:
    """Like `_replacements`, for what hides the markup of a text whose only tags are escaped."""
    if unescapes and "&lt;" in text and _ESCAPED_TAG.search(text) and not _REAL_TAG.search(text):
        yield from ((*found.span(), html.unescape(found[0])) for found in _ESCAPE.finditer(text))


@functools.cache
def _markup(with_links: bool) -> re.Pattern[str]:
    return re.compile(_WITH_LINKS if with_links else _HTML, re.VERBOSE)


def _replaced(text: str, replacements: Iterable[tuple[int, int, str]]) -> str:
    parts, done = list[str](), 0
    for start, end, replacement in replacements:
        parts += text[done:start], replacement
        done = end
    return "".join([*parts, text[done:]])


def all_without_markup(texts: Strings | list[str], unescapes: bool = True) -> Strings | list[str]:
    """Do `without_markup` for many texts. Those in UTF-8 are decoded only if some need it."""
    if isinstance(texts, Strings):
        content = texts.content.tobytes()
        if not any(sign.encode() in content for sign in ("<", "&", *_LINK_SIGNS)):
            return texts
        texts = texts.to_list()
    return [without_markup(text, unescapes) for text in texts]


class SourceMap:
    """Where each stretch of ``without_markup(text)`` stands in the text."""

    def __init__(self, text: str, unescapes: bool = True) -> None:
        escapes = list(_escapes(text, unescapes))
        self._steps = _Step(_replacements(_replaced(text, escapes))), _Step(escapes)

    def span(self, start: int, end: int) -> tuple[int, int]:
        """Return the source of a stretch. An entity or a link is taken whole."""
        return self._steps[1].span(*self._steps[0].span(start, end))


class _Step:
    """Where each stretch of a text stood before some replacements."""

    def __init__(self, replacements: Iterable[tuple[int, int, str]]) -> None:
        #: For each replacement: where it starts and ends in the plain text, and in the source.
        self._replaced, shift = [(0, 0, 0, 0)], 0
        for start, end, replacement in replacements:
            self._replaced.append((start + shift, start + shift + len(replacement), start, end))
            shift += len(replacement) - (end - start)

    def span(self, start: int, end: int) -> tuple[int, int]:
        first = self._source(start)[0]
        return first, self._source(end - 1)[1] if end > start else first

    def _source(self, place: int) -> tuple[int, int]:
        last = bisect.bisect(self._replaced, place, key=lambda each: each[0]) - 1
        _, plain_end, start, end = self._replaced[last]
        if place < plain_end:
            return start, end
        return end + place - plain_end, end + place - plain_end + 1


def _replacements(text: str) -> Iterator[tuple[int, int, str]]:
    """Yield the start and the end of each piece of markup, and what takes its place."""
    may_have_links = any(map(text.__contains__, _LINK_SIGNS))
    if not (may_have_links or "<" in text or "&" in text):
        return
    markup, ends, end = _markup(may_have_links), dict(_ENDS), 0
    while match := markup.search(text, end):
        start, end = match.span()
        if entity := match["entity"]:
            if entity[0] == "#" or f"{entity};" in html.entities.html5:
                yield start, end, html.unescape(match[0])
        elif match.lastgroup == "link":
            yield start, end, f" {LINK} "
        else:
            tag = (match["tag"] or "").lower()
            opened = "comment" if match["comment"] else tag if tag in ("script", "style") else ""
            if opened in ends and not (match["closing"] or match[0].endswith("/>")):
                if closing := ends[opened].search(text, end):
                    end = closing.end()
                else:
                    del ends[opened]  # searching again from each opening would take quadratic time
            yield start, end, "" if tag in _WITHIN_WORDS else " "
