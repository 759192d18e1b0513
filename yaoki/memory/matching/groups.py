"""Groups many errors as the matcher would, without comparing every pair."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from yaoki.memory.matching.matcher import ErrorIndex, implied_words
from yaoki.memory.matching.signatures import signature

# Paths and word endings may differ between two wordings of an error.
_PATH = re.compile(r"\S*/\S*")
_STEM = re.compile(r"([a-z]{3,5})[a-z]*|([\u3040-\u9fff])")
_MOST_COMPARED = 10


def first_wordings(errors: Iterable[str]) -> dict[str, str]:
    """Map each error to the signature of the first one that it matches, which may be itself."""
    signatures = {error: signature(error) for error in errors}
    examples = {known: error for error, known in reversed(signatures.items())}
    stems = {
        known: frozenset(_STEM.findall(f"{_PATH.sub('', known)} {implied_words(error)}"))
        for known, error in examples.items()
    }
    uses = Counter(stem for found in stems.values() for stem in found)
    having: dict[object, list[str]] = defaultdict(list)
    by_rarest: dict[object, list[str]] = defaultdict(list)
    first = {}
    for known in dict.fromkeys(signatures.values()):
        own = stems[known]
        rarest = min(own, key=lambda stem: (uses[stem], stem), default=known)
        # Of two errors that match, one has all the words of the other.
        longer = (one for one in having[rarest][-_MOST_COMPARED:] if own <= stems[one])
        shorter = (
            one for stem in own for one in by_rarest[stem][-_MOST_COMPARED:] if stems[one] < own
        )
        near = [*longer, *sorted(shorter)]
        found = near and ErrorIndex(examples[one] for one in near).matches(examples[known])
        first[known] = near[found[0]] if found else known
        if not found:
            by_rarest[rarest].append(known)
            for stem in own:
                having[stem].append(known)
    return {error: first[known] for error, known in signatures.items()}
