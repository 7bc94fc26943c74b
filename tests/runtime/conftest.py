import pytest

from maskwright.runtime.llm import LLM


@pytest.fixture(scope="session")
def llm():
    with LLM(max_model_len=1024, dtype="float32") as loaded:
        yield loaded
