"""The words of a question, which decide which columns come first."""

from collections.abc import Iterable

from rlm_frames.survey.roles import words_of

_STEM_LENGTH = 5


class Question:
    """A question, matched against column names by the stems of its words."""

    def __init__(self, text: str) -> None:
        self._stems = set(map(_stem, words_of(text)))
        self.text = text

    def mentions(self, columns: Iterable[str]) -> bool:
        """Return whether it has a word from the name of any of these columns."""
        words = (word for name in columns for word in words_of(name) if len(word) > 2 or word == name.lower())
        return any(_stem(word) in self._stems for word in words)


def _stem(word: str) -> str:
    return word[:_STEM_LENGTH].removesuffix("s")
