"""The fuzz targets on their starting inputs and on simple mutations, without atheris."""

import random

import pytest

from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.__name__)
def test_mutated_inputs_give_only_typed_errors(target):
    rng = random.Random(0)
    for seed in TARGETS[target]:
        target(seed)
        for _ in range(150 // len(TARGETS[target])):
            data = bytearray(seed)
            at = rng.randrange(len(data))
            data[at : at + rng.randrange(3)] = rng.randbytes(rng.randrange(3))
            target(bytes(data))
