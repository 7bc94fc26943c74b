"""A quick, seeded run of each fuzz target. Hypothesis shrinks the bytes of a failure."""

import shutil

import pytest
from fuzz.draws import Draws
from fuzz.targets import TARGETS
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st


@pytest.mark.parametrize("name", TARGETS)
@settings(max_examples=60, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(data=st.binary(min_size=64, max_size=200))
def test_target_finds_nothing(name, data):
    if name == "ecma_regex" and not shutil.which("node"):
        pytest.skip("Node.js is the oracle for ECMA-262")
    TARGETS[name](Draws(data))
