import os
import pty
import subprocess
import sys
import termios

import pytest

pytestmark = pytest.mark.system

PROGRAMS = {
    "analysis": (
        "rlm.analyze('sample_data/tickets.csv', 'Why?')",
        ["Analysts are reading", "partitions", "of $1.00"],
    ),
    "rows": ("rlm.classify([f'text {i}' for i in range(300)], ['a', 'b'])", ["Reading rows", "of 300"]),
}


def run(program, samples, errors, setup=""):
    command = [sys.executable, "-c", f"import rlm_frames as rlm\n{setup}\n{program}"]
    return subprocess.run(command, cwd=samples.parent, stdout=subprocess.PIPE, stderr=errors, check=True)


def on_a_terminal(program, samples, setup=""):
    reader, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 120))
    run(program, samples, terminal, setup)
    os.write(terminal, b".")
    shown = os.read(reader, 100_000).decode(errors="replace")
    for end in (reader, terminal):
        os.close(end)
    return shown


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_terminal_gets_a_bar(standin, samples, name):
    standin.latency = 0.2
    program, expected = PROGRAMS[name]
    shown = on_a_terminal(program, samples)
    assert all(words in shown for words in expected)


def test_a_pipe_gets_nothing_and_nor_does_a_terminal_that_turned_it_off(standin, samples):
    program, _ = PROGRAMS["rows"]
    piped = run(program, samples, subprocess.PIPE, "rlm.configure(cache=False)")
    assert piped.stdout + piped.stderr == b""
    assert on_a_terminal(program, samples, "rlm.configure(progress=False)") == "."
