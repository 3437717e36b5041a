import re
import subprocess
import sys

from loadtest.installation import CHECKOUT

# Lets a batch commit whatever the ledger's offsets have become.
WITHOUT_THE_OFFSET_CHECK = """
import runpy
from rankdeck.ledger.ingest import offsets
offsets.check = lambda *_: None
runpy.run_module("loadtest.simulation", run_name="__main__")
"""


def simulate(stack, *arguments, program=("-m", "loadtest.simulation")):
    command = [sys.executable, *program, "--servers", stack.home, *arguments]
    return subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, timeout=600)


def test_a_seeded_run_ends_exact_and_an_episode_alone_repeats_its_trace(stack):
    run = simulate(stack, "--seed", "1", "--faults", "200")

    assert run.returncode == 0, run.stdout + run.stderr
    assert re.search(r"Seed 1: exact after \d{3} faults", run.stdout)
    number, digest = re.findall(r"Episode (\d+): trace (\w{16})", run.stdout)[-1]
    assert f"Episode {number}: trace {digest}" in simulate(stack, "--seed", "1", "--episode", number).stdout


def test_a_broken_guarantee_fails_with_the_command_that_replays_it(stack):
    program = "-c", WITHOUT_THE_OFFSET_CHECK
    run = simulate(stack, "--seed", "2", program=program)

    assert run.returncode == 1, run.stdout + run.stderr
    *_, last_step, failure, replay = run.stdout.splitlines()
    assert re.match(r"FAILED after .*(counters are|a second time|skips offset|are not counted|have gained)", failure)
    again = simulate(stack, *re.search(r'make simulate ARGS="(.*)"', replay)[1].split(), program=program)
    assert f"{last_step}\nFAILED" in again.stdout
    assert failure.partition(": ")[2] in again.stdout
