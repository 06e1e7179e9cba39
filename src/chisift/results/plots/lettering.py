"""Users' names on a figure: in a font that has them, folded to fit, and never as formulas."""

import re
from collections.abc import Iterable, Iterator

import matplotlib.pyplot as plt
from matplotlib import font_manager

from chisift.arrays import Plain
from chisift.display import printable, width_of
from chisift.errors import warn

#: A line may end after a space or a mark that is in no number, and else after so many characters.
_PIECE = r".{{0,{most}}}?(?:[ _/|]|[.-](?!\d)|$)|.{{1,{most}}}"


class Lettering:
    """How some names are drawn."""

    def __init__(self, names: Iterable[object]) -> None:
        fonts, lacking = _fonts_for("".join(map(printable, names)))
        self._blanks = dict.fromkeys(map(ord, lacking), "\N{REPLACEMENT CHARACTER}")
        #: The keywords of Matplotlib's text for a name, and for one that is a heading.
        self.plain: Plain = {"parse_math": False, "family": [*plt.rcParams["font.family"], *fonts]}
        # Matplotlib complains of a font that has no bold.
        self.heading: Plain = self.plain | {"fontweight": "normal" if fonts else "bold"}

    def folded(self, name: object, width: int = 28, n_lines: int = 2) -> str:
        """Return a name in a few lines. One that is too long loses its middle.

        >>> Lettering([]).folded("balance_not_updated_after_cheque_or_cash_deposit", 20)
        'balance_not_updated_\\n…que_or_cash_deposit'
        """
        text, lines = printable(name).translate(self._blanks), [""]
        if text and width_of(text) > 1.5 * len(text):  # as in Chinese
            width //= 2
        for piece in re.findall(_PIECE.format(most=width - 1), text):
            if len((lines[-1] + piece).rstrip()) > width:
                lines.append("")
            lines[-1] += piece
        if len(lines) > n_lines:
            half = width // 2
            last = text[:half] + "…" + text[1 - half :] if n_lines == 1 else "…" + text[1 - width :]
            lines[n_lines - 1 :] = [last]
        return "\n".join(line.rstrip() or line for line in lines)


def _fonts_for(text: str) -> tuple[list[str], set[str]]:
    """Return the further fonts that a text needs, and the characters that no font has."""
    lacking, fonts = set(text), list[str]()
    for family in plt.rcParams["font.family"]:
        lacking -= _drawn_by(
            font_manager.findfont(font_manager.FontProperties(family=[family])), lacking
        )
    drawn = {name: _drawn_by(path, lacking) for name, path in _installed()} if lacking else {}
    while best := max(drawn, key=lambda name: len(drawn[name] & lacking), default=None):
        if not drawn[best] & lacking:
            break
        fonts.append(best)
        lacking -= drawn[best]
    if lacking:
        warn(
            "No installed font that Matplotlib can use has {characters}{more}, so the plot leaves "
            "them out. Install the Noto font for their script (fonts-noto-core or fonts-noto-cjk "
            "on Debian; for emoji, the black-and-white Noto Emoji), or write a report, which uses "
            "the browser's fonts.",
            characters=" ".join(sorted(lacking)[:5]),
            more=f" and {len(lacking) - 5:,} more characters" if len(lacking) > 5 else "",
        )
    return fonts, lacking


def _installed() -> Iterator[tuple[str, str]]:
    """Yield each family with the file of its plainest face."""
    manager = font_manager.fontManager
    # Matplotlib's list dates from its first run, and so lacks a font installed on our advice.
    for path in sorted({*font_manager.findSystemFonts()} - {f.fname for f in manager.ttflist}):
        try:
            manager.addfont(path)
        except (OSError, RuntimeError):  # damaged, or made of bitmaps
            continue
    faces = sorted(manager.ttflist, key=lambda f: (f.style != "normal", f.weight != 400, f.name))
    for name in dict.fromkeys(face.name for face in faces):
        yield name, next(face.fname for face in faces if face.name == name)


def _drawn_by(path: str, characters: set[str]) -> set[str]:
    try:
        font = font_manager.get_font(path)
    except (OSError, RuntimeError):  # removed since it was listed
        return set()
    if font.get_char_index(0x10FFFF):  # no character: this font has a mere placeholder for each
        return set()
    return {each for each in characters if font.get_char_index(ord(each))}
