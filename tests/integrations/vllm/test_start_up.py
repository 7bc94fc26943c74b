"""Runs under `make test-vllm`."""

import subprocess
import sys

import pytest

pytest.importorskip("vllm.config", reason="needs vLLM: run `make test-vllm`")

CONFIGURE = """
from vllm.config import StructuredOutputsConfig
from vllm.plugins import load_general_plugins
load_general_plugins()
print("own backend:", StructuredOutputsConfig(backend="xgrammar").backend)
StructuredOutputsConfig(backend="maskwright")
"""


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (
            "from vllm.v1.structured_output import StructuredOutputManager as M; del M._create_grammar",
            "_create_grammar",
        ),
        (
            "from vllm.config import StructuredOutputsConfig as C; C.__pydantic_decorators__.model_validators.clear()",
            "its configuration has changed",
        ),
    ],
)
def test_a_changed_vllm_is_refused_at_start_up_and_keeps_its_own_backends(change, named):
    result = subprocess.run([sys.executable, "-c", change + CONFIGURE], capture_output=True, text=True)
    assert "own backend: xgrammar" in result.stdout
    assert result.returncode != 0
    assert "the maskwright backend cannot run on vLLM" in result.stderr
    assert named in result.stderr


def test_installing_changes_nothing_until_it_is_selected():
    from vllm import SamplingParams
    from vllm.config import ModelConfig, StructuredOutputsConfig, VllmConfig
    from vllm.plugins import load_general_plugins
    from vllm.sampling_params import StructuredOutputsParams
    from vllm.v1.structured_output import StructuredOutputManager

    from benchmarks.hosts.servers import MODEL

    load_general_plugins()
    with pytest.raises(ValueError, match="only supported for"):
        StructuredOutputsConfig(backend="outlines", disable_any_whitespace=True)
    with pytest.raises(ValueError, match="Input should be"):
        StructuredOutputsConfig(backend="maskwrong")
    config = VllmConfig(model_config=ModelConfig(MODEL))
    manager = StructuredOutputManager(config)
    params = SamplingParams(structured_outputs=StructuredOutputsParams(regex="a"))
    params.verify(config.model_config, None, config.structured_outputs_config, manager.tokenizer)
    assert params.structured_outputs._backend == "xgrammar"
    assert manager.backend is None
