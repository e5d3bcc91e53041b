"""System programs that tests need."""

import os
import shutil
import subprocess

import pytest


def missing(what):
    """Skip for want of something, except in CI, which has to install it."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing; .ci/run must install it")
    pytest.skip(f"needs {what}")


def need(program):
    """Return the program's path."""
    path = f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin"
    return shutil.which(program, path=path) or missing(program)


def run(*command, **options):
    """Run a command that must succeed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
