import pytest

import maskwright as mw


@pytest.fixture(scope="session")
def small_vocabulary():
    """Every byte, tokens that cross boundaries, a repeated token, special tokens, two end tokens and padding."""
    words = [
        '{"',
        '":',
        '"}',
        ', "',
        "no",
        "not",
        "yes",
        " yes",
        "yes",
        "é",
        "\n\n",
        "</",
        "think",
        ">\n",
        '>{"',
        ' {"',
    ]
    tokens = [bytes([byte]) for byte in range(256)] + [word.encode() for word in words] + ["漢".encode()[:2]]
    names = ["<eos>", "<eot>", "[THINK]", "[/THINK]", "[TOOL_CALLS]"]
    special_tokens = {name: len(tokens) + index for index, name in enumerate(names)}
    end_tokens = [special_tokens["<eos>"], special_tokens["<eot>"]]
    return mw.Vocabulary(tokens, end_tokens, size=len(tokens) + 40, special_tokens=special_tokens)


@pytest.fixture(scope="session", params=["native", "xgrammar", "llguidance", "outlines"])
def compiler(request, small_vocabulary):
    return mw.Compiler(small_vocabulary, request.param)


@pytest.fixture(scope="session", params=["xgrammar", "llguidance", "outlines"])
def peer(request, small_vocabulary):
    return mw.Compiler(small_vocabulary, request.param)
