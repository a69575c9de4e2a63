"""One canonical form of text, which remembers where each character was typed."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache

from opencc import OpenCC

Span = tuple[int, int]

_LINE_ENDS = "\n\r\v\f\x85\u2028\u2029"
_PUNCTUATION = ",。;:、!?"
# Regional forms that OpenCC's character table leaves alone, and signs with several spellings.
_SAME = {"著": "着", "痠": "酸", "麽": "么", "｡": "。", "—": "-", "\u2212": "-", "\u2013": "-"}


@dataclass(frozen=True, slots=True)
class CleanText:
    """Canonical `text`, whose character `i` was typed at `offsets[i]`."""

    text: str
    offsets: tuple[int, ...]

    def typed(self, start: int, end: int) -> Span:
        """Where a non-empty span of the canonical text was typed."""
        return self.offsets[start], self.offsets[end - 1] + 1


@cache
def _simplifier() -> OpenCC:
    return OpenCC("t2s")


def _fold(char: str) -> str:
    """The one character that stands for `char`, or "" if it carries nothing."""
    if char in _LINE_ENDS:
        return "\n"
    if char.isspace() or unicodedata.category(char) in ("Cc", "Cf", "Cs"):
        return ""
    # Width only: full NFKC would turn the 10⁹ of a blood count into 109.
    if unicodedata.decomposition(char).startswith(("<wide>", "<small>")):
        char = unicodedata.normalize("NFKC", char)[-1]
    char = _simplifier().convert(char).lower()[0]
    return _SAME.get(char, char)


class _Table(dict[int, str]):
    """For `str.translate`; it fills itself as characters are met."""

    def __missing__(self, code: int) -> str:
        return self.setdefault(code, _fold(chr(code)))


_TABLE = _Table()
_IDLE_BREAKS = re.compile(f"(?<![^{_PUNCTUATION}\n])\n")  # at the start, or after a stop


def canonical(typed: str) -> str:
    """Simplified, half-width, lower-case text without spaces; a line break ends a sentence."""
    return _IDLE_BREAKS.sub("", typed.rstrip().translate(_TABLE)).replace("\n", "。")


def clean(typed: str) -> CleanText:
    """`canonical` text, with where each of its characters was typed."""
    folded = typed.rstrip().translate(_TABLE)
    idle = {found.start() for found in _IDLE_BREAKS.finditer(folded)}
    kept = [offset for offset, char in enumerate(typed.rstrip()) if _TABLE[ord(char)]]
    return CleanText(canonical(typed), tuple(o for at, o in enumerate(kept) if at not in idle))
