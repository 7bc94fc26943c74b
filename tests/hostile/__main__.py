"""Times every hostile case in a process of its own, under a memory cap. Arguments pick cases by part of their name."""

import importlib
import multiprocessing
import os
import resource
import runpy
import sys
import time
from collections import Counter
from pathlib import Path

from hostile.harness import OWED, verdict
from hostile.scaling import KINDS
from llama_models.llama3.tokenizer import Tokenizer

import maskwright as mw

MAX_SECONDS = 5
MAX_BYTES = 2 << 30
MAX_GROWTH = 20  # at ten times the size: room for sorting and colder caches, where a square would be 100
VOCABULARY = mw.Vocabulary.from_tokenizer(Tokenizer.get_instance().model, eos_token_ids=[128001])
COMPILER = mw.Compiler(VOCABULARY)


def run_alone(make_case):
    """The verdict, whether it was owed, the CPU seconds, and the megabytes that the process grew by."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def run():
        resource.setrlimit(resource.RLIMIT_AS, (MAX_BYTES, MAX_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (4 * MAX_SECONDS, 4 * MAX_SECONDS))
        case = make_case()
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        started = time.process_time()
        found = verdict(COMPILER, case)
        grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
        sender.send((found, found in OWED[case["expect"]], time.process_time() - started, grown / 1024))

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    process.join()
    return receiver.recv() if receiver.poll() else (f"exit {process.exitcode}", False, 0, 0)


def groups():
    if folder := os.environ.get("MASKWRIGHT_CASES"):
        cases = runpy.run_path(str(Path(folder, "hostile.py")))["cases"]()
        yield "public", {case["id"]: lambda case=case: case for case in cases}
    for path in sorted(Path(__file__).parent.glob("test_*.py")):
        yield path.stem[5:], {make.__name__: make for make in importlib.import_module(f"hostile.{path.stem}").CASES}


def picked(group, cases):
    return {name: make for name, make in cases.items() if any(p in f"{group} {name}" for p in sys.argv[1:] or [""])}


def main():
    failures = []
    for group, cases in groups():
        results = {name: run_alone(make) for name, make in picked(group, cases).items()}
        for name, (found, is_owed, seconds, megabytes) in results.items():
            print(f"{seconds:6.2f} s {megabytes:5.0f} MB  {found:8} {name}")
            failures += [] if is_owed and seconds <= MAX_SECONDS else [name]
        if results:
            verdicts, _, seconds, megabytes = zip(*results.values(), strict=True)
            print(f"# {group}: {dict(Counter(verdicts))}, at most {max(seconds):.2f} s and {max(megabytes):.0f} MB\n")
    for name, make in picked("scaling", {make.__name__: make for make in KINDS}).items():
        small, large = (run_alone(lambda size=size, make=make: make(size)) for size in (2000, 20_000))
        growth = large[2] / max(small[2], 0.001)
        print(f"{growth:5.1f} times: {small[2]:.3f} to {large[2]:.3f} s, {small[3]:.0f} to {large[3]:.0f} MB  {name}")
        failures += [] if small[1] and large[1] and growth <= MAX_GROWTH else [name]
    sys.exit(f"failed: {', '.join(failures)}" if failures else 0)


main()
