import re
import subprocess
import sys

from loadtest.installation import CHECKOUT

# Lets a batch commit whatever the ledger's offsets have become.
WITHOUT_THE_OFFSET_CHECK = """
import runpy
from rankdeck.ledger import offsets
offsets.check = lambda *_: None
runpy.run_module("loadtest.simulation")
"""


def simulate(stack, *arguments, program=("-m", "loadtest.simulation")):
    command = [sys.executable, *program, "--servers", stack.home, *arguments]
    return subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, timeout=600)


def test_a_seeded_run_ends_exact_and_its_trace_repeats(stack):
    first, second = (simulate(stack, "--seed", "1", "--faults", "1") for _ in range(2))

    assert first.returncode == 0, first.stdout + first.stderr
    assert re.search(r"Seed 1: exact after \d{2,} faults; trace \w{16}", first.stdout)
    assert second.stdout == first.stdout


def test_a_broken_guarantee_fails_with_the_command_that_replays_it(stack):
    program = "-c", WITHOUT_THE_OFFSET_CHECK
    run = simulate(stack, "--seed", "2", program=program)

    assert run.returncode == 1, run.stdout + run.stderr
    *steps, failure, replay = run.stdout.splitlines()[1:]
    assert re.match(r"FAILED after .*(counters are|a second time|skips offset|are not counted)", failure)
    again = simulate(stack, *re.search(r'make simulate ARGS="(.*)"', replay)[1].split(), program=program)
    assert again.stdout.splitlines()[1:-2] == steps
    assert again.stdout.splitlines()[-2].partition(": ")[2] == failure.partition(": ")[2]
