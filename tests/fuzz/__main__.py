"""Runs the fuzz targets under atheris, one after another, or replays their corpora.

Coverage guides the search only on the interpreted source. Replay on the compiled build, which checks types at run time.
"""

import argparse
import contextlib
import hashlib
import re
import subprocess
import sys
import traceback
from pathlib import Path

SECONDS_TO_HANG = 120


def main():
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", help="all by default")
    parser.add_argument("--seconds", type=int, default=60, help="for each target")
    parser.add_argument("--folder", type=Path, default=Path("results/fuzz"), help="keeps corpora, logs and findings")
    parser.add_argument("--replay", action="store_true", help="run each kept input once")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)  # libFuzzer ends its own process
    options = parser.parse_args()
    tracing = contextlib.nullcontext()
    if options.child:
        import atheris

        tracing = atheris.instrument_imports(include=["maskwright"])
    with tracing:
        import maskwright.backends.native  # noqa: F401
    from fuzz.targets import TARGETS

    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"no target is named {', '.join(unknown)}: there are {', '.join(TARGETS)}")
    is_clean = True
    for name in options.targets or TARGETS:
        run = Run(TARGETS[name], options.folder / name)
        if options.child:
            run.fuzz(options.seconds)
        is_clean &= run.replay() if options.replay else run.supervise(options.seconds)
    return 0 if is_clean else 1


class Run:
    def __init__(self, target, folder):
        self.target = target
        self.folder = folder
        self.corpus = folder / "corpus"
        self.findings = folder / "findings"
        self.corpus.mkdir(parents=True, exist_ok=True)
        self.findings.mkdir(exist_ok=True)

    def try_input(self, data):
        """A finding is kept with its traceback, and the search goes on."""
        from fuzz.draws import Draws

        path = self.findings / hashlib.sha1(data).hexdigest()
        try:
            self.target(Draws(data))
        except Exception:
            path.write_bytes(data)
            path.with_suffix(".txt").write_text(traceback.format_exc(), encoding="utf-8", errors="backslashreplace")

    def fuzz(self, seconds):
        import atheris

        flags = [f"-max_total_time={seconds}", f"-timeout={SECONDS_TO_HANG}", f"-artifact_prefix={self.findings}/"]
        flags += ["-max_len=400", "-len_control=0", "-print_final_stats=1", f"-report_slow_units={SECONDS_TO_HANG}"]
        atheris.Setup([sys.argv[0], *flags, str(self.corpus)], self.try_input)
        atheris.Fuzz()

    def supervise(self, seconds):
        log = self.folder / "log"
        command = [sys.executable, "-m", "fuzz", self.folder.name, "--child", f"--seconds={seconds}"]
        with log.open("wb") as output:
            status = subprocess.call([*command, f"--folder={self.folder.parent}"], stdout=output, stderr=output)
        done = re.search(rb"Done (\d+ runs in \d+) second", log.read_bytes())
        return self._report(f"{done[1].decode()} s" if done else f"stopped early: see {log}") and status == 0

    def replay(self):
        """A finding that passes now joins the corpus."""
        for path in list(self.findings.iterdir()):
            if path.suffix:
                path.unlink()
            else:
                path.replace(self.corpus / path.name)
        inputs = sorted(self.corpus.iterdir())
        for path in inputs:
            self.try_input(path.read_bytes())
        return self._report(f"{len(inputs)} inputs replayed")

    def _report(self, outcome):
        count = sum(not path.suffix for path in self.findings.iterdir())
        print(f"{self.folder.name:18}{outcome}; {f'{count} findings in {self.findings}' if count else 'no findings'}")
        return count == 0


if __name__ == "__main__":
    sys.exit(main())
