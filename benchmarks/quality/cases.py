"""The questions, and how an answer to each is marked."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl
import pydantic

CLOSED, COMPLAINTS = 20, 200
LOGS = {
    "logs/hotsos/neutron_dhcp_agent.log": "What went wrong, and when?",
    "logs/hotsos/rabbitmq.log": "Is this broker healthy? What should I look at first?",
    "logs/elastic/apache_access.log": "What stands out in this traffic?",
}
TICKETS = ("1.csv", "2.csv", "47.csv")


@dataclass(frozen=True)
class Question:
    """`mark` takes the result and returns a score from 0 to 1. An open question has none, and is read."""

    name: str
    text: str
    output: object = None
    expected: object = None
    mark: Callable | None = None


@dataclass(frozen=True)
class Case:
    """Questions after the first are follow-ups."""

    group: str
    data: object
    questions: list[Question]


def closed(folder, seed):
    """Questions from InfiAgent-DABench, and one that needs a trained model and must be declined."""
    listed = [json.loads(line) for line in (folder / "questions/questions.jsonl").read_text().splitlines()]
    answerable = [one for one in listed if "Machine Learning" not in one["concepts"]]
    for one in random.Random(seed).sample(answerable, CLOSED):
        yield Case("closed", folder / "questions" / one["file_name"], [_closed(one)])
    trained = next(one for one in listed if "random state" in one["constraints"])
    declined = Question(
        "trained model", _closed(trained).text, float, None, lambda result: result.value is None
    )
    yield Case("declined", folder / "questions" / trained["file_name"], [declined])


def _closed(one):
    expected = {name: _number(value) for name, value in one["answers"]}
    fields = {name: (type(value), ...) for name, value in expected.items()}
    text = "\n".join([one["question"], one["constraints"], f"The fields of the answer: {one['format']}"])

    def mark(result):
        return result.value is not None and all(
            _agrees(getattr(result.value, name), expected[name], written) for name, written in one["answers"]
        )

    return Question(f"question {one['id']}", text, pydantic.create_model("Answer", **fields), expected, mark)


def _number(text):
    try:
        return float(text)
    except ValueError:
        return text


def _agrees(given, expected, written):
    if isinstance(expected, str):
        return given.strip("[] ").lower() == expected.lower()
    return abs(given - expected) <= 0.5001 * 10 ** -len(written.partition(".")[2])


def counting(folder, seed):
    """The truth is the product that each consumer chose, with which a careful reader may differ."""
    rows = pl.read_csv(folder / "text/complaints.csv", try_parse_dates=True)
    companies = rows["company"].value_counts(sort=True)["company"].head(6)
    rows = rows.filter(pl.col("company").is_in(companies.to_list())).sample(COMPLAINTS, seed=seed)
    rows = rows.with_columns(month=pl.col("date_received").dt.strftime("%Y-%m"))
    products = rows["label"].value_counts().sort("count", "label", descending=True)["label"]
    menu = f"Each complaint is about one of these products: {'; '.join(sorted(products))}."

    def counts(product, by):
        return dict(rows.filter(label=product).group_by(by).len().iter_rows())

    def question(name, text, expected):
        kind = int if isinstance(expected, int) else dict[str, int]
        return Question(name, text, kind, expected, lambda result: _overlap(result.value, expected))

    first, second = products[:2]
    overall = dict(rows.group_by("label").len().iter_rows())
    questions = [
        question("each product", f"{menu} How many are about each?", overall),
        question("one product", f"How many are about {second}?", overall[second]),
        *(
            question(f"{name} by {by}", f"How many are about {product}, by {words}?", counts(product, by))
            for name, product in (("commonest", first), ("second", second))
            for by, words in (("company", "company"), ("month", "month (as YYYY-MM)"))
        ),
    ]
    yield Case("counting", rows.drop("label", "month"), questions)


def _overlap(given, expected):
    """Return the counts that agree, as a share of the larger of each pair."""
    if given is None:
        return 0.0
    given, expected = ({"": one} if isinstance(one, int) else one for one in (given, expected))
    pairs = [(given.get(key, 0), expected.get(key, 0)) for key in {*given, *expected}]
    return sum(map(min, pairs)) / sum(map(max, pairs))


def open_ended(folder, _seed):
    for name, text in LOGS.items():
        yield Case("open", folder / name, [Question(name, text)])
    for one in json.loads((folder / "tickets/truth.json").read_text()):
        if one["file"] in TICKETS:
            asked = Question(f"tickets/{one['file']}", one["goal"], expected=one["insights"])
            yield Case("open", folder / "tickets" / one["file"], [asked])
