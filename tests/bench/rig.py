"""A daemon to measure, and watches to fill it with."""

import resource
from contextlib import contextmanager

from tests.support.installation import Installation


def limit_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))


@contextmanager
def installation(directory, start=True):
    pepe = Installation(directory)
    pepe.configure("", limits="max_active = 1000000")
    try:
        yield pepe.start(preexec_fn=limit_descriptors) if start else pepe
    finally:
        pepe.close()
