"""What the output can show: its width, its characters and its colours."""

import os
import sys
import textwrap
from dataclasses import dataclass

from chisift import display

#: Columns of a table that goes to a file or a pipe; and the fewest in which no number is cut.
_WIDE, _NARROWEST = 120, 50
_LONGEST_NAME = 60
_STYLES = {"bold": 1, "dim": 2, "blue": 34}


@dataclass(frozen=True)
class Screen:
    """Where a table is printed; by default a file."""

    width: int = _WIDE
    encoding: str = "utf-8"
    is_terminal: bool = False
    has_styles: bool = False
    has_colours: bool = False

    @classmethod
    def of_stdout(cls) -> "Screen":
        """Describe standard output."""
        encoding, is_terminal = (sys.stdout.encoding or "utf-8").lower(), sys.stdout.isatty()
        if not (is_terminal or {"FORCE_COLOR", "TTY_COMPATIBLE"} & set(os.environ)):
            return cls(encoding=encoding)
        from rich.console import Console  # slow to import, but it knows terminals

        console = Console()
        width = max(console.width, _NARROWEST) if is_terminal else _WIDE
        has_styles = console.color_system is not None and not console.legacy_windows
        return cls(width, encoding, is_terminal, has_styles, has_styles and not console.no_color)

    @property
    def is_ascii(self) -> bool:
        """Whether characters for drawing may be missing."""
        return not self.encoding.startswith("utf")

    def name(self, value: object) -> str:
        """Return a term or a label in characters that the output can take."""
        name = display.shortened(display.printable(value), _LONGEST_NAME)
        name = name.replace("…", "...") if self.is_ascii else name
        return name.encode(self.encoding, "backslashreplace").decode(self.encoding)

    def styled(self, text: str, style: str | None) -> str:
        """Return text that is "bold", "dim" or "blue", where that can be shown."""
        can_show = self.has_colours if style == "blue" else self.has_styles
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if style and text and can_show else text

    def paragraph(self, text: str, style: str | None = None) -> list[str]:
        """Return the lines of a remark, broken between words."""
        lines = textwrap.wrap(display.printable(text), self.width, break_on_hyphens=False)
        return [self.styled(line, style) for line in lines]

    def bar(self, share: float, width: int) -> str:
        """Return a bar that fills a share of the width, to an eighth of a cell if it can."""
        whole, eighths = divmod(round(8 * share * width), 8)
        return "#" * whole if self.is_ascii else "█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()
