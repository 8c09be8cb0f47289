"""Let a local model learn from Claude's labels, send on only what it is unsure of, and certify the rest."""

import math
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from scipy import special
lazy from scipy import sparse
lazy from sklearn.feature_extraction.text import TfidfVectorizer
lazy from sklearn.linear_model import LogisticRegression
lazy from sklearn.svm import LinearSVC

from rlm_frames.base.errors import UsageError, require_extra
from rlm_frames.operations.rows.job import RowJob
from rlm_frames.operations.rows.tasks import Task

if TYPE_CHECKING:
    from rlm_frames.operations.rows.labeller import Labeller

_FEWEST_TEXTS, _STEP, _LEAST_STEP, _RANDOM_SHARE, _FEATURE_CHARS = 500, 0.08, 100, 0.1, 2_000
# Each attempt to certify uses up some of the 5% chance of being wrong.
_RISKS = (0.035, 0.01, 0.004, 0.001)
# The fit of errors rests on earlier, weaker models, so it expects somewhat too many.
_CAUTION = 0.85
# Against the penalty on the slope, which would flatten the fit.
_TRIAL_WEIGHT = 30


def cascaded(row_job: RowJob, task: Task, texts: pl.Series, accuracy: float) -> pl.DataFrame:
    """Return `value, reason, by`, where `accuracy` of the rows have Claude's label, at 95% confidence."""
    if not isinstance(accuracy, float | int) or not 0.5 <= accuracy <= 1:
        raise UsageError(f"accuracy must be from 0.5 to 1, not {accuracy!r}.")
    counts = texts.drop_nulls().alias("text").value_counts().sort("text")
    labeller, guesses = row_job.labeller(task), {}
    if counts.height >= _FEWEST_TEXTS and accuracy < 1:
        guesses = _Cascade(
            labeller, counts["text"].to_list(), counts["count"].to_numpy().astype(float), accuracy
        ).run()
    guessed = (
        texts.replace_strict(guesses, default=None, return_dtype=task.dtype)
        if guesses
        else texts.clear(len(texts)).cast(task.dtype)
    )
    found = row_job.answers(task, texts.set(guessed.is_not_null(), None))
    by = (
        pl.when(pl.col("value").is_not_null())
        .then(pl.lit("claude"))
        .when(guessed.is_not_null())
        .then(pl.lit("local"))
    )
    return found.with_columns(pl.col("value").fill_null(guessed), by=by)


@dataclass
class _Guesses:
    labels: np.ndarray
    margins: np.ndarray


class _Cascade:
    def __init__(self, labeller: Labeller, texts: list[str], weights: np.ndarray, accuracy: float) -> None:
        self._labeller, self._texts, self._weights = labeller, texts, weights
        self._allowed = (1 - accuracy) * weights.sum()
        self._features = _features(texts)
        self._is_read = np.zeros(len(texts), bool)
        self._random = np.random.default_rng(0)
        self._trials: list[tuple[float, bool]] = []
        """For each recent text, the margin of the guess before it was read, and whether that was wrong."""

    def run(self) -> dict[str, Any]:
        risks, caution = list(_RISKS), _CAUTION
        self._read(self._draw(_LEAST_STEP), None)
        while risks and (unread := np.flatnonzero(~self._is_read)).size > _LEAST_STEP:
            guesses, step = self._guess(), max(_LEAST_STEP, int(_STEP * self._is_read.sum()))
            errors = caution * self._chance_wrong(guesses.margins[unread]) * self._weights[unread]
            doubtful = np.argsort(-errors, kind="stable")[: int(step * (1 - _RANDOM_SHARE))]
            rate = self._allowed / self._weights[unread].sum()
            now, later = (
                _sample_size(expected / self._allowed, rate, risks[0])
                for expected in (errors.sum(), errors.sum() - errors[doubtful].sum())
            )
            # Certify once another step would cost more rows than it saves in the sample.
            if self._trials and now < len(unread) and now - later <= step:
                if self._is_certified(guesses, int(now), rate, risks.pop(0)):
                    return {self._texts[i]: guesses.labels[i].item() for i in np.flatnonzero(~self._is_read)}
                caution *= 1.3
            else:
                self._read(np.union1d(unread[doubtful], self._draw(int(step * _RANDOM_SHARE))), guesses)
        return {}

    def _draw(self, count: int) -> np.ndarray:
        """Draw unread rows at random, with replacement. A text is as likely as it has rows."""
        weights = self._weights * ~self._is_read
        return self._random.choice(len(weights), count, p=weights / weights.sum())

    def _read(self, chosen: np.ndarray, guesses: _Guesses | None) -> None:
        chosen = np.unique(chosen)
        self._labeller.label([self._texts[i] for i in chosen])
        self._is_read[chosen] = True
        if guesses:
            self._trials += [(guesses.margins[i], self._is_wrong(guesses, i)) for i in chosen]

    def _is_wrong(self, guesses: _Guesses, i: int) -> bool:
        return bool(self._labeller.answers.get(self._texts[i]) != guesses.labels[i])

    def _guess(self) -> _Guesses:
        known = [i for i in np.flatnonzero(self._is_read) if self._texts[i] in self._labeller.answers]
        labels = np.array([self._labeller.answers[self._texts[i]] for i in known])
        if len(set(labels)) < 2:
            return _Guesses(
                np.full(len(self._texts), labels[0] if known else False),
                self._random.random(len(self._texts)),
            )
        with warnings.catch_warnings():
            # It warns of many labels on few rows, which is how every cascade starts.
            warnings.simplefilter("ignore")
            model = LinearSVC(random_state=0, tol=1e-2).fit(self._features[known], labels)
        scores = model.decision_function(self._features)
        scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        second, first = np.partition(scores, -2, axis=1)[:, -2:].T
        return _Guesses(model.classes_[scores.argmax(axis=1)], first - second)

    def _chance_wrong(self, margins: np.ndarray) -> np.ndarray:
        """Fit how errors fall off with the margin, from how recent guesses fared."""
        # Two made-up trials keep the fit defined, and falling.
        recent = [*self._trials[-max(len(self._trials) // 2, 6 * _LEAST_STEP) :], (0.0, True), (3.0, False)]
        seen, wrong = map(np.array, zip(*recent, strict=True))
        return np.asarray(
            LogisticRegression()
            .fit(seen[:, None], wrong, np.full(len(seen), _TRIAL_WEIGHT))
            .predict_proba(margins[:, None])[:, 1]
        )

    def _is_certified(self, guesses: _Guesses, count: int, rate: float, risk: float) -> bool:
        """Check on a fresh random sample that the guesses, which are now fixed, err at less than `rate`."""
        if rate >= 1:
            return True
        sample = self._draw(count)
        self._read(sample, guesses)
        errors = sum(self._is_wrong(guesses, i) for i in sample)
        return bool(special.bdtr(errors, count, rate) <= risk)


def _sample_size(used: float, rate: float, risk: float) -> float:
    """Size a sample that passes four times in five, if the errors are the share `used` of those allowed."""
    if used >= 1:
        return math.inf
    needed = ((0.84 * math.sqrt(used) - special.ndtri(risk)) / (1 - used)) ** 2 * (1 - rate)
    return float(math.ceil(max(needed, 5) / rate))


def _features(texts: list[str]) -> Any:
    require_extra("accuracy=", "sklearn", "cascade")
    # The start of a text is marked, since its first words often tell most.
    heads = [f"^ {text[:_FEATURE_CHARS]}" for text in texts]
    words = TfidfVectorizer(
        token_pattern=r"\w+|[^\w\s]", ngram_range=(1, 2), sublinear_tf=True, min_df=2, dtype=np.float32
    )
    letters = TfidfVectorizer(
        analyzer="char_wb", ngram_range=(3, 4), sublinear_tf=True, min_df=2, dtype=np.float32
    )
    return sparse.hstack([words.fit_transform(heads), letters.fit_transform(heads)], format="csr")
