"""Short ways to write structural tags, and a slow, obvious reader of the text formats."""

import re

from reference import BYTES, compiled

import maskwright as mw

TEXT = {"type": "any_text"}


def const(value):
    return {"type": "const_string", "value": value}


def token(name):
    return {"type": "token", "token": name}


def schema(json_schema, **options):
    return {"type": "json_schema", "json_schema": json_schema, **options}


def tag(begin, content, end):
    return {"type": "tag", "begin": begin, "content": content, "end": end}


def sequence(*elements):
    return {"type": "sequence", "elements": list(elements)}


def triggered(triggers, *tags, **options):
    return {"type": "triggered_tags", "triggers": triggers, "tags": list(tags), **options}


def spec_of(form):
    return mw.StructuralTag({"type": "structural_tag", "format": form})


def compiled_format(form, vocabulary=BYTES):
    return compiled(spec_of(form), vocabulary)


def with_specials(names, extra=()):
    """Every byte, some longer tokens, special tokens with these texts, and the end token."""
    tokens = [bytes([byte]) for byte in range(256)] + list(extra)
    specials = {name: len(tokens) + index for index, name in enumerate(names)}
    size = len(tokens) + len(names)
    return mw.Vocabulary(tokens + [None] * (len(names) + 1), eos_token_ids=[size], special_tokens=specials)


def ids_of(vocabulary, text):
    """Tokens for a text, with each special token's text as that token."""
    names = vocabulary.special_tokens
    pieces = re.split(f"({'|'.join(map(re.escape, names))})", text) if names else [text]
    return [id for piece in pieces for id in ([names[piece]] if piece in names else vocabulary.encode(piece.encode()))]


def takes(constraint, tokens):
    matcher = constraint.matcher()
    return all(map(matcher.accept, tokens)) and matcher.is_complete


def reads(form, text):
    return len(text) in _stops(form, text, 0, [], "")


def _stops(form, text, start, ends, end):
    """Where `form` can stop. Free text holds none of `ends`, and `end` comes right after the format."""
    kind = form["type"]
    if kind == "const_string":
        return {start + len(form["value"])} if text.startswith(form["value"], start) else set()
    if kind == "regex":
        return {stop for stop in range(start, len(text) + 1) if re.fullmatch(form["pattern"], text[start:stop])}
    if kind == "any_text":
        stops = _free_stops(text, start, ends, form.get("excludes", []), end)
        return {stop for stop in stops if stop - start <= form.get("max_chars", len(text))}
    if kind == "or":
        return {stop for element in form["elements"] for stop in _stops(element, text, start, ends, end)}
    if kind == "sequence":
        places = {start}
        for index, element in enumerate(form["elements"], 1):
            following = end if index == len(form["elements"]) else ""
            places = {stop for place in places for stop in _stops(element, text, place, ends, following)}
        return places
    if kind == "tag":
        return _tag_stops(form, text, start, ends, end)
    if kind == "tags_with_separator":
        one = {"type": "or", "elements": form["tags"]}
        more = {"type": "star", "content": sequence(const(form["separator"]), one)}
        stops = _stops(one if form["stop_after_first"] else sequence(one, more), text, start, ends, end)
        return stops if form["at_least_one"] else stops | {start}
    if kind in ("triggered_tags", "dispatch"):
        return _dispatch_stops(form, text, start, ends, end)
    counts = {"optional": (0, 1), "star": (0, -1), "plus": (1, -1)}
    least, most = counts.get(kind) or (form["min"], form["max"])
    places, stops = {start}, set()
    for count in range(1 + (most if most >= 0 else least + len(text))):
        stops |= places if count >= least else set()
        places = {stop for at in places for stop in _stops(form["content"], text, at, ends, end if most == 1 else "")}
    return stops


def _free_stops(text, start, markers, excludes, following):
    """No marker may start in the text and finish in it or in the marker that follows."""
    return {
        stop
        for stop in range(start, len(text) + 1)
        if not any(excluded in text[start:stop] for excluded in excludes)
        and not any(0 <= (text[start:stop] + following).find(marker) < stop - start for marker in markers)
    }


def _tag_stops(form, text, start, ends, end):
    if not text.startswith(form["begin"], start):
        return set()
    start += len(form["begin"])
    own = [form["end"]] if isinstance(form["end"], str) else form["end"]
    if not any(own):
        return _stops(form["content"], text, start, ends, end)
    return {
        stop + len(each)
        for each in own
        for stop in _stops(form["content"], text, start, [marker for marker in own if marker], each)
        if text.startswith(each, stop)
    }


def _dispatch_stops(form, text, start, ends, end):
    if form["type"] == "dispatch":
        calls = [(trigger, sequence(const(trigger), content)) for trigger, content in form["rules"]]
        repeats = form["loop"]
    else:
        calls = [(each, call) for each in form["triggers"] for call in form["tags"] if call["begin"].startswith(each)]
        repeats = not form["stop_after_first"]
    markers, excludes = [trigger for trigger, _ in calls] + ends, form.get("excludes", [])
    after_call = "" if repeats else end
    pending, seen, stops = {start}, set(), set()
    if form.get("at_least_one"):
        pending = {stop for _, call in calls for stop in _stops(call, text, start, ends, after_call)}
        if not repeats:
            return pending
    while pending:
        place = pending.pop()
        seen.add(place)
        stops |= _free_stops(text, place, markers, excludes, end)
        for trigger, call in calls:
            if not any(excluded in trigger for excluded in excludes):
                for at in _free_stops(text, place, markers + excludes, [], trigger):
                    (pending if repeats else stops).update(_stops(call, text, at, ends, after_call))
        pending -= seen
    return stops
