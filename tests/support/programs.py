"""System programs that tests need."""

import os
import shutil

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
