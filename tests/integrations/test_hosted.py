import torch

from maskwright.backends.compiler import Compiler
from maskwright.frontends.specs import Regex
from maskwright.integrations.hosted import HostedMatcher
from maskwright.limits import Limits
from maskwright.vocabulary import Vocabulary

A, B, END, OTHER_STOP = 0, 1, 2, 31
VOCABULARY = Vocabulary([b"a", b"b", None], [END], size=40)


def hosted(pattern, **options):
    return HostedMatcher(Compiler(VOCABULARY).compile(Regex(pattern)), **options)


def allowed(matcher):
    mask = torch.full((2, 2), -1, dtype=torch.int32)
    matcher.fill_bitmask(mask, 1)
    assert mask[0].tolist() == [-1, -1]
    return {token for token in range(64) if mask[1, token // 32].item() >> token % 32 & 1}


def test_a_requests_own_stop_token_is_allowed_where_the_end_token_is():
    matcher = hosted("ab?", stop_token_ids=[END, OTHER_STOP, 1000])
    assert allowed(matcher) == {A}
    assert not matcher.accept(OTHER_STOP)
    assert matcher.validate([A, OTHER_STOP, B]) == 2
    assert matcher.accept(A)
    assert allowed(matcher) == {B, END, OTHER_STOP}
    assert matcher.accept(OTHER_STOP)
    assert matcher.matcher.is_terminated


def test_an_ordinary_stop_token_cannot_cut_the_text_short():
    assert allowed(hosted("[ab]a", stop_token_ids=[B])) == {A}


def test_tokens_past_the_end_roll_back_first():
    matcher = hosted("a")
    assert all(map(matcher.accept, [A, END, B, B]))
    matcher.rollback(3)
    assert allowed(matcher) == {END}
    assert all(map(matcher.accept, [END, B]))
    matcher.reset()
    assert matcher.accept(A)
    matcher.rollback(1)
    assert allowed(matcher) == {A}


def test_a_limit_reached_in_a_step_fails_one_request_and_raises_nothing(caplog):
    compiler = Compiler(Vocabulary([b"a", b"b", None], [END], size=40), limits=Limits(step_work=0))
    matcher = HostedMatcher(compiler.compile(Regex("[ab]*a[ab]{5}")))
    assert allowed(matcher) == {END}
    assert "reached a limit" in caplog.text
    assert matcher.validate([A, B, A]) == 0
    assert not matcher.accept(END)
