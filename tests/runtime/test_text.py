import itertools
import random

from maskwright.runtime.text import OutputText


def stream(tokens, stops=(), keep=False, may_end=lambda *_: True):
    text, pieces = OutputText(list(stops), keep_stop_string=keep), []
    for token in tokens:
        text.append(token)
        if text.cut_at_stop_string(may_end) is not None:
            break
        pieces.append(text.take(final=False))
    return [*pieces, text.take(final=True)]


def test_a_character_comes_whole_or_not_at_all():
    assert stream([b"a\xf0\x9f", b"\x98", b"\x80b\xc3"]) == ["a", "", "😀b", ""]


def test_only_what_may_become_a_stop_string_is_held_back():
    assert stream([b"one E", b"N", b"!E", b"ND two"], ["END"]) == ["one ", "", "EN!", ""]


def test_a_stop_string_is_offered_with_the_place_of_its_cut():
    asked = []
    assert "".join(stream([b"ab", b"cX", b"Yd"], ["XY"], may_end=lambda *cut: asked.append(cut))) == "abcXYd"
    assert asked == [(2, b"c")]


def test_the_text_does_not_depend_on_how_it_is_split():
    rng = random.Random(0)
    for _ in range(2000):
        text = "".join(rng.choices("abé😀", k=12))
        stops = ["".join(rng.choices("abé😀", k=rng.randint(2, 4))) for _ in range(2)]
        keep = rng.random() < 0.5
        data = text.encode()
        cuts = [0, *sorted(rng.sample(range(len(data)), 6)), len(data)]
        found = [(text.find(stop) + len(stop), text.find(stop)) for stop in stops if stop in text]
        expected = text[: min(found)[0 if keep else 1]] if found else text
        assert "".join(stream([data[a:b] for a, b in itertools.pairwise(cuts)], stops, keep)) == expected
