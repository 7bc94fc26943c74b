"""Requests that are meant to hurt. Each must get a clear refusal, or else an answer that obeys its constraint."""

import json
import re
from collections.abc import Callable
from functools import cache
from random import Random
from typing import Final

from benchmarks.soak.good import SECRET, order
from benchmarks.soak.wire import ENDPOINTS, Answer, Json, Order
from maskwright.server.settings import ServerSettings

_Attack = tuple[Json, str | None]  # the fields, and a regex for any start of an answer; None: it must be refused
_BODY_BYTES: Final = ServerSettings().max_body_bytes


def hostile_orders(random: Random, count: int) -> list[Order]:
    """The kinds take turns, so that a short run has them all."""
    turns = [_slow_to_compile, _slow_to_run, _malformed, _oversize_body, _oversize_field, _malformed, _malformed]
    turns += [_oversize_field, _malformed, _many_outputs]
    return [turns[number % len(turns)](random) for number in range(count)]


def _order(random: Random, kind: str, attacks: list[Callable[[], _Attack]], endpoints: list[str] = ENDPOINTS) -> Order:
    fields, pattern = random.choice(attacks)()

    def check(answer: Answer) -> bool:
        return pattern is not None and bool(re.fullmatch(pattern, answer.text, re.DOTALL))

    return order(random, kind, random.choice(endpoints), fields, check)


def _slow_to_compile(random: Random) -> Order:
    salt = random.randrange(10**6)  # so that no two share a compile
    periods = "".join(f"(?=(?:.{{{prime}}})*$)" for prime in (7, 11, 13, 17, 19, 23, 29))

    def words() -> _Attack:
        return {"regex": "|".join(f"w{salt + number * 7919}x+" for number in range(100_000))}, "w[0-9]*x*"

    def rules() -> _Attack:
        chain = "".join(f'r{number} ::= "{salt + number} " r{number + 1}?\n' for number in range(30_000))
        return {"ebnf": f'root ::= r0\n{chain}r30000 ::= "0"'}, "[0-9 ]+"

    return _order(random, "slow to compile", [words, rules, lambda: ({"regex": f"{periods}[a-z{salt}]+"}, "[a-z0-9]+")])


def _slow_to_run(random: Random) -> Order:
    """These compile at once, and write a few tokens before the hard part."""
    start = f"{random.randrange(10**3)}:"
    tangle = "".join(
        f"s{x} ::= s{(x + 1) % 40} s{(x * 7 + 3) % 40} | s{x} s{(x + 11) % 40} | [a-z ]\n" for x in range(40)
    )
    mirrors = " | ".join(f'"{letter}" s "{letter}" | s "{letter}"' for letter in "abcdefghijklmnopqrstuvwxyz ")
    constraints = [
        {"ebnf": f'root ::= "{start}" s0 "!"\n{tangle}'},
        {"ebnf": f'root ::= "{start}" s "!"\ns ::= {mirrors} | s s | ""'},
        {"regex": start + "[a-z ]?" * 3000 + "!"},
    ]
    return _order(random, "slow to run", [lambda: (random.choice(constraints), f"{start}[a-z ]*!?")])


def _malformed(random: Random) -> Order:
    cycle = {"$defs": {"a": {"$ref": "#/$defs/b"}, "b": {"$ref": "#/$defs/a"}}, "$ref": "#/$defs/a"}
    refused: list[Json] = [
        {"guided_json": cycle},
        {"guided_json": {"$ref": f"urn:{SECRET}"}},
        {"guided_json": {"type": "integer", "minimum": 10, "maximum": 5}},
        {"guided_json": '{"items": ' * 100_000 + "{}" + "}" * 100_000},
        {"guided_json": {"maximum": float("nan")}},
        {"guided_regex": f"{SECRET}[a-z"},
        {"guided_regex": "(" * 100_000 + "a" + ")" * 100_000},
        {"guided_choice": []},
        {"guided_grammar": f"root ::= {SECRET}"},
        {"guided_grammar": 'root ::= "(" root ")"'},
        {"guided_grammar": 'start: NESTED\nNESTED: "(" NESTED? ")"'},
        {"structural_tag": {"type": "structural_tag", "format": {"type": SECRET}}},
        {"guided_regex": "a", "guided_choice": ["a"]},
        {"stop": "\ud800"},
        {"temperature": -(10**400)},
    ]
    return _order(random, "malformed", [lambda: (random.choice(refused), None)])


def _oversize_field(random: Random) -> Order:
    refused: list[Json] = [
        {"prompt": f"{SECRET} " * 20_000},
        {"prompt": ["a"] * 100_000},
        {"n": 10**9},
        {"stop_token_ids": [1] * 500_000},
        {"logit_bias": dict.fromkeys(map(str, range(10**6, 10**6 + 20_000)), 1)},
    ]
    return _order(random, "oversize field", [lambda: (random.choice(refused), None)], ["completions"])


def _oversize_body(random: Random) -> Order:
    return Order("oversize body", "completions", _large_body(random.randrange(3)), lambda answer: False)


@cache
def _large_body(number: int) -> bytes:
    """Past the limit, or just within it and slow to read."""
    value = ["a" * _BODY_BYTES, [[]] * (_BODY_BYTES // 3 - 20), [[10**7] * 7] * (_BODY_BYTES // 66)][number]
    return json.dumps({"prompt": value}, separators=(",", ":")).encode()


def _many_outputs(random: Random) -> Order:
    fields = {"n": 70, "max_tokens": 2, "regex": "[0-9]+", "logprobs": 20}
    return _order(random, "many outputs", [lambda: (fields, "[0-9]+")], ["completions"])
