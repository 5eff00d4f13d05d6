"""The fewest and shortest patterns that cover some tests and no others."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, groupby, pairwise

from harness.ledger.pattern import Index, literal, scopes
from harness.model.test_ids import function_of

# Beyond this many parameters, only one at a time is tried: the choices grow too fast.
_MAX_COMBINED = 6


class Tree:
    """All the tests that there are, by folder, file, class and function."""

    def __init__(self, test_ids: Iterable[str]) -> None:
        self._children: dict[str, dict[str, None]] = defaultdict(dict)
        self._with_word: dict[str, dict[str, list[str]]] = {}
        self._ids = dict.fromkeys(test_ids)
        for test_id in self._ids:
            function = function_of(test_id)
            if function not in self._children:
                path = ["", *scopes(function)]
                for parent, child in pairwise(path):
                    self._children[parent][child] = None
            if function != test_id:
                self._children[function][test_id] = None

    def patterns(self, wanted: Iterable[str], *, up_to_function: bool = False) -> list[str]:
        """A wider pattern has to replace at least two, since it will cover new tests as well."""
        chosen = set(wanted)
        touched: dict[str, dict[str, None]] = defaultdict(dict)
        for test_id in sorted(chosen):
            path = ["", *scopes(test_id)]
            for parent, child in pairwise(path):
                touched[parent][child] = None

        def cover(scope: str) -> tuple[list[str], bool]:
            """The patterns under a scope, and whether they leave none of its tests out."""
            if scope in chosen:
                return [literal(scope)], True
            inside, siblings = list(touched[scope]), self._children[scope]
            is_function = bool(scope) and function_of(inside[0]) == scope
            parts = [cover(child) for child in inside]
            whole = len(inside) == len(siblings) and scope not in self._ids
            whole = whole and all(complete for _, complete in parts)
            if whole and scope and len(inside) > 1 and (is_function or not up_to_function):
                return [literal(scope)], True
            if is_function:
                return self._cover_cases(scope, set(inside)), whole
            return [pattern for found, _ in parts for pattern in found], whole

        return cover("")[0] if chosen else []

    def _cover_cases(self, function: str, wanted: set[str]) -> list[str]:
        """Greedily, the pattern that covers most of the cases that are left."""
        candidates = dict(pair for test_id in wanted for pair in _candidates(test_id))
        index = Index((pattern, pattern) for pattern in candidates)
        covered = defaultdict(set)
        for test_id in wanted:
            for pattern in index.find(test_id):
                covered[pattern].add(test_id)
        heap = sorted(
            (-len(tests), len(one), one) for one, tests in covered.items() if len(tests) > 1
        )
        left, chosen = set(wanted), []
        while heap:
            promised, length, pattern = heapq.heappop(heap)
            gain = len(covered[pattern] & left)
            if 1 < gain < -promised:
                heapq.heappush(heap, (-gain, length, pattern))
            elif gain > 1:
                single = Index([(pattern, True)])
                suspects = self._cases_with(function, candidates[pattern])
                if not any(single.find(one) for one in suspects if one not in wanted):
                    chosen.append(pattern)
                    left -= covered[pattern]
        return sorted([*chosen, *map(literal, left)])

    def _cases_with(self, function: str, words: Sequence[str]) -> list[str]:
        """The cases that hold the rarest of these words. No other can match all of them."""
        if function not in self._with_word:
            found = self._with_word.setdefault(function, defaultdict(list))
            for test_id in self._children[function]:
                for word in set(_words(test_id)):
                    found[word].append(test_id)
        return min((self._with_word[function][word] for word in words), key=len)


def _words(test_id: str) -> list[str]:
    return test_id[len(function_of(test_id)) + 1 : -1].split("-")


def _candidates(test_id: str) -> Iterator[tuple[str, list[str]]]:
    """The id with some of its parameters as wildcards, and the parameters that it keeps."""
    function, words = literal(function_of(test_id)), _words(test_id)
    sizes = range(1, len(words)) if len(words) <= _MAX_COMBINED else [1]
    for size in sizes:
        for kept in combinations(range(len(words)), size):
            parts = [
                literal("-".join(words[at] for at in stretch)) if is_kept else "*"
                for is_kept, stretch in groupby(range(len(words)), kept.__contains__)
            ]
            if any(spelt := [words[at] for at in kept]):
                yield f"{function}[{'-'.join(parts)}]", spelt
