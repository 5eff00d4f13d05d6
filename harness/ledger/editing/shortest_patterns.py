"""The fewest and shortest patterns that cover some tests and no others."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, groupby, pairwise

from harness.ledger.pattern import PatternIndex, pattern_for, scopes
from harness.model.test_ids import function_of

# Beyond this many parameters, only one at a time is tried: the choices grow too fast.
_MAX_COMBINED = 6


class CollectionTree:
    """All the known tests, by folder, file, class and function.

    To cover some of them, it walks down from the root. A scope whose tests are all chosen becomes
    one pattern. In a function with only some cases chosen, wildcards stand for parameters, as in
    `test_op[max-*]`. Any other test is spelt out.
    """

    def __init__(self, tests: Iterable[str]) -> None:
        #: What lies directly in each scope. The root is "".
        self._children: dict[str, dict[str, None]] = defaultdict(dict)
        self._cases_by_word: dict[str, dict[str, list[str]]] = {}
        self._ids = dict.fromkeys(tests)
        for test_id in self._ids:
            function = function_of(test_id)
            if function not in self._children:
                path = ["", *scopes(function)]
                for parent, child in pairwise(path):
                    self._children[parent][child] = None
            if function != test_id:
                self._children[function][test_id] = None

    def patterns(self, tests: Iterable[str], *, up_to_function: bool = False) -> list[str]:
        """Return patterns that cover these tests and no other known test.

        A wider pattern has to replace at least two, since it will cover new tests as well. With
        `up_to_function`, no pattern is wider than one function.
        """
        chosen = set(tests)
        touched: dict[str, dict[str, None]] = defaultdict(dict)
        for test_id in sorted(chosen):
            path = ["", *scopes(test_id)]
            for parent, child in pairwise(path):
                touched[parent][child] = None

        def cover(scope: str) -> tuple[list[str], bool]:
            """Return the patterns under a scope, and whether they cover all of its tests."""
            if scope in chosen:
                return [pattern_for(scope)], True
            inside, siblings = list(touched[scope]), self._children[scope]
            is_function = bool(scope) and function_of(inside[0]) == scope
            parts = [cover(child) for child in inside]
            whole = len(inside) == len(siblings) and scope not in self._ids
            whole = whole and all(complete for _, complete in parts)
            if whole and scope and len(inside) > 1 and (is_function or not up_to_function):
                return [pattern_for(scope)], True
            if is_function:
                return self._cover_cases(scope, set(inside)), whole
            return [pattern for found, _ in parts for pattern in found], whole

        return cover("")[0] if chosen else []

    def _cover_cases(self, function: str, cases: set[str]) -> list[str]:
        """Return patterns for some cases of a function.

        It keeps taking the pattern that covers most of the cases that are left, unless that also
        covers a case that was not chosen.
        """
        candidates = dict(pair for test_id in cases for pair in _candidates(test_id))
        index = PatternIndex((pattern, pattern) for pattern in candidates)
        covered = defaultdict(set)
        for test_id in cases:
            for pattern in index.find(test_id):
                covered[pattern].add(test_id)
        # The gains in the heap may be out of date, so each is counted again when it comes up.
        heap = sorted(
            (-len(tests), len(one), one) for one, tests in covered.items() if len(tests) > 1
        )
        left, chosen = set(cases), []
        while heap:
            negated_gain, length, pattern = heapq.heappop(heap)
            gain = len(covered[pattern] & left)
            if 1 < gain < -negated_gain:
                heapq.heappush(heap, (-gain, length, pattern))
            elif gain > 1:
                single = PatternIndex([(pattern, True)])
                suspects = self._cases_with(function, candidates[pattern])
                if not any(single.find(one) for one in suspects if one not in cases):
                    chosen.append(pattern)
                    left -= covered[pattern]
        return sorted([*chosen, *map(pattern_for, left)])

    def _cases_with(self, function: str, words: Sequence[str]) -> list[str]:
        """Return the cases that have the rarest of these words. No other can have them all."""
        if function not in self._cases_by_word:
            found = self._cases_by_word.setdefault(function, defaultdict(list))
            for test_id in self._children[function]:
                for word in set(_words(test_id)):
                    found[word].append(test_id)
        return min((self._cases_by_word[function][word] for word in words), key=len)


def _words(test_id: str) -> list[str]:
    """Return the parameters of a case, which pytest joins with hyphens."""
    return test_id[len(function_of(test_id)) + 1 : -1].split("-")


def _candidates(test_id: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each pattern that has wildcards for some of a case's parameters, and those it keeps."""
    function, words = pattern_for(function_of(test_id)), _words(test_id)
    sizes = range(1, len(words)) if len(words) <= _MAX_COMBINED else [1]
    for size in sizes:
        for kept in combinations(range(len(words)), size):
            parts = [
                pattern_for("-".join(words[at] for at in stretch)) if is_kept else "*"
                for is_kept, stretch in groupby(range(len(words)), kept.__contains__)
            ]
            if any(kept_words := [words[at] for at in kept]):
                yield f"{function}[{'-'.join(parts)}]", kept_words
