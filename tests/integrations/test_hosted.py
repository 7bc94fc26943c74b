from unittest.mock import Mock

import pytest
import torch

from maskwright.backends.compiler import Compiler
from maskwright.errors import ConstraintError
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


def test_stop_tokens_never_leave_an_empty_mask():
    matcher = hosted("ab", stop_token_ids=[B])
    assert matcher.accept(A)
    assert allowed(matcher) == {END}
    assert not matcher.accept(END) and "stop_token_ids" in matcher.failure


def test_a_limit_reached_in_a_step_fails_one_request_and_raises_nothing(caplog):
    compiler = Compiler(Vocabulary([b"a", b"b", None], [END], size=40), limits=Limits(step_work=0))
    matcher = HostedMatcher(compiler.compile(Regex("[ab]*a[ab]{5}")))
    assert allowed(matcher) == {END}
    assert "step_work" in caplog.text
    assert matcher.validate([A, B, A]) == 0
    assert not matcher.accept(END)


def break_call(matcher, name, error):
    """Makes one call of the matcher inside raise, as a limit or a fault would."""
    inner = matcher.matcher

    class Faulty:
        def __getattr__(self, attribute):
            return Mock(side_effect=error) if attribute == name else getattr(inner, attribute)

    matcher.matcher = Faulty()


CALLS = {
    "fill_bitmask": allowed,
    "accept": lambda matcher: matcher.accept(A),
    "validate": lambda matcher: matcher.validate([A]),
    "rollback": lambda matcher: matcher.rollback(0),
}


@pytest.mark.parametrize("error", [ConstraintError("a limit"), MemoryError(), RecursionError(), KeyError(1)])
@pytest.mark.parametrize("name", CALLS)
def test_a_failure_is_final_even_where_the_text_could_end(name, error):
    matcher = hosted("a+", stop_token_ids=[OTHER_STOP])
    assert matcher.accept(A) and matcher.accept(A)
    break_call(matcher, name, error)
    CALLS[name](matcher)
    matcher.rollback(1)
    assert allowed(matcher) == {END}
    assert not matcher.accept(END) and matcher.validate([END]) == 0 and matcher.draft(4, []) == []
    assert allowed(matcher.restarted()) == {A}


def test_a_token_outside_the_vocabulary_is_refused_and_fails_nothing():
    matcher = hosted("ab")
    assert matcher.validate([A, -1, B]) == matcher.validate([A, 40]) == 1
    assert not matcher.accept(40)
    assert allowed(matcher) == {A}


def test_the_mask_past_the_end_holds_the_end_token():
    matcher = hosted("a")
    assert matcher.accept(A) and matcher.accept(END)
    assert allowed(matcher) == {END} and matcher.failure is None


def test_a_prompt_may_hold_ids_that_have_no_logit():
    assert hosted("ab").draft(2, [A, 40, 5000]) == [A, B]


def test_a_request_goes_on_without_drafts_that_fail():
    matcher = hosted("ab")
    break_call(matcher, "draft", ConstraintError("a limit"))
    assert matcher.draft(2, []) == []
    assert all(map(matcher.accept, [A, B, END]))


def test_a_restart_never_compiles():
    constraint = Mock(wraps=Compiler(VOCABULARY).compile(Regex("ab")), vocabulary=VOCABULARY)
    matcher = HostedMatcher(constraint)
    assert matcher.accept(A)
    assert allowed(matcher.restarted()) == {A} and allowed(matcher) == {B}
    constraint.matcher.assert_called_once()


def test_a_new_budget_holds_only_if_an_output_fits():
    matcher = hosted("a+b", max_tokens=9)
    assert matcher.accept(A)
    matcher.change_budget(1, [A])
    assert allowed(matcher) == {A, B}
    matcher.change_budget(3, [A])
    assert allowed(matcher) == {B}
