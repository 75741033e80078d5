"""What is past a stated limit is refused, in little memory and time."""

import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")

over_limits = pytest.importorskip("over_limits")


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    command = [sys.executable, over_limits.__file__]
    return json.loads(subprocess.check_output(command, cwd=tmp_path_factory.mktemp("limits")))


@pytest.mark.parametrize("words", over_limits.ATTEMPTS)
def test_the_refusal_names_the_limit(words, outcomes):
    assert words in outcomes[words].get("refusal", ""), outcomes[words]
