"""The words of a task or a query, in languages with and without spaces."""

import re
import unicodedata

_JAPANESE = "\u3040-\u30ff\u3400-\u9fff"
_PIECE = re.compile(rf"([{_JAPANESE}]+)|[^\s,;、。「」{_JAPANESE}]+")
# Kanji and katakana carry the meaning; the hiragana between them are mostly grammar.
_JAPANESE_STEM = re.compile("[\u30a1-\u30fa\u30fc]+|[\u3400-\u9fff]+")
_PUNCTUATION = ".:!?'\"`()[]{}<>*#-"
_FILLER = re.compile(
    "an|and|are|as|at|be|by|do|for|from|if|in|is|it|its|of|on|or|please|so|that|the|then|this|to"
    "|was|we|with|you|your"
)


def fold(text: str) -> str:
    """The text without differences of letter case or character width."""
    return unicodedata.normalize("NFKC", text).casefold()


def keywords(text: str) -> list[str]:
    """The distinct words worth looking for, folded."""
    words = []
    for piece in _PIECE.finditer(fold(text)):
        if japanese := piece[1]:
            stems = _JAPANESE_STEM.findall(japanese)
            words += [part for stem in stems for part in _parts(stem)]
        else:
            words.append(piece[0].strip(_PUNCTUATION))
    telling = [word for word in words if len(word) > 1 and not _FILLER.fullmatch(word)]
    return list(dict.fromkeys(telling or fold(text).split()))


def mentions(folded: str, word: str) -> bool:
    """Whether the word is there, or starts a longer one: `port` is in `ports`, not in `import`."""
    if word not in folded:
        return False
    return not word[0].isascii() or bool(re.search(f"(?<![a-z]){re.escape(word)}", folded))


def _parts(stem: str) -> list[str]:
    """Compounds are written without spaces too, so a long one is looked for in pieces."""
    size = 2 if stem[0] >= "\u3400" else 4
    return [stem[start : start + size] for start in range(max(1, len(stem) - size + 1))]
