import pytest

import rlm_frames as rlm
from tests.models.scripts import last_told, orders, scripted, supervisor_says, tool_errors
from tests.standin import Reply, text, tool
from tests.standin.player import is_supervisor, said, submit


def python(code):
    return [tool("python", code=code)]


def test_it_is_off_unless_asked_for(standin):
    scripted(standin, python("print(1)"))
    assert "no such tool" in tool_errors(standin)[0]


def test_code_uses_the_same_tools_and_keeps_its_variables(standin):
    turns = supervisor_says(
        python("rows = peek(1, 8)['rows']\nprint(search('late')[0]['rows'][0]['rows_found'])"),
        python(
            "replies = llm_query_batched([row['note'] for row in rows])\nids = [str(row['_row']) for row,"
            " reply in zip(rows, replies) if reply == llm_query('late')]\nfound = sql(f\"SELECT count(*) AS n"
            " FROM data_numbered WHERE _row IN ({','.join(ids)})\")['id']\nSUBMIT('{{' + found + '.n}} are"
            " late.', [found], value=found)"
        ),
    )
    standin.script = lambda r: turns(r) or Reply([text("yes" if "late" in said(r["messages"][0]) else "no")])
    result = rlm.analyze(orders(), "How many of the first are late?", repl=True)
    assert last_told(standin) == "150\n"
    assert result.answer.startswith("2 are late. (q4; labelled figures)")
    assert (result.value, len(standin.requests)) == (2, 5)


def test_what_python_computed_is_no_evidence(standin):
    standin.script = supervisor_says(python("SUBMIT(f'It is {48000 + 213}.', ['s1'], value=str(48213))"))
    result = rlm.analyze(orders(), "Why?", repl=True)
    assert result.value is None
    assert "48213" not in result.answer


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("while True: pass", "TimeoutError"),
        ("x = 'a' * 10**10", "MemoryError"),
        ("open('README.md').read()", "Error"),
        ("import os\nos.environ['ANTHROPIC_API_KEY']", "Error"),
        ("import subprocess", "ModuleNotFoundError"),
        ("sql('DROP VIEW data')", "Only one SELECT"),
        ("sql(3)", "Error"),
        ("llm_query_batched('abc')", "Give a list"),
        ("def", "xpected"),
    ],
)
def test_bad_code_ends_in_an_error_and_the_next_runs(standin, code, cause):
    rlm.configure(query_timeout=0.5)
    scripted(standin, python(code), python("6 * 7"), repl=True)
    (error,) = tool_errors(standin)
    assert cause in error
    assert last_told(standin) == "42"


def test_code_cannot_catch_its_way_past_the_cap(standin):
    code = "for i in range(500):\n  try:\n    llm_query(str(i))\n  except Exception:\n    pass"
    result = scripted(standin, python(code), [submit("Done.")], repl=True, max_calls=6)
    assert [is_supervisor(request) for request in standin.requests] == [True, *[False] * 4, True]
    assert result.level == "partial"
