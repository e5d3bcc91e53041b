"""Fuzz each target with atheris: ./run fuzz [SECONDS [TARGET...]]"""

import multiprocessing
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

import atheris

with atheris.instrument_imports(include=["pepewatchd", "pepectl"]):
    from pepewatchd import channels, triggers
    from tests.fuzz.targets import TARGETS

    for package in (channels, triggers):  # They load late, and would not be instrumented then.
        for module in walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)

BY_NAME = {function.__name__: function for function in TARGETS}


def fuzz(seconds, name):
    """libFuzzer ends the process."""

    def target(data):
        try:
            BY_NAME[name](data)
        except Exception:
            print(f"{name} failed on {data!r}", flush=True)
            raise

    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(TARGETS[BY_NAME[name]]):
            Path(corpus, str(number)).write_bytes(seed)
        limits = [f"-max_total_time={seconds}", "-timeout=10", "-rss_limit_mb=1000"]
        atheris.Setup([name, *limits, "-verbosity=0", "-print_final_stats=1", corpus], target)
        atheris.Fuzz()


def main(seconds="60", *names):
    failed = False
    for name in names or BY_NAME:
        print(f"Fuzzing {name}", flush=True)
        # A fork, since instrumenting the code again would take longer than a short run does.
        process = multiprocessing.get_context("fork").Process(target=fuzz, args=(seconds, name))
        process.start()
        process.join()
        failed |= process.exitcode != 0
    return int(failed)


sys.exit(main(*sys.argv[1:]))
