"""The values of JSON Schema's `format` keyword, as terms written from their RFCs."""

from typing import Final

from maskwright.automata.term import UNBOUNDED, Move, Term, plus
from maskwright.automata.terms import Terms
from maskwright.frontends.regex.lower import python_regex

MAX_DIGITS: Final = 20
_MAX_HOSTNAME_LENGTH: Final = 253
_MINUTES_A_DAY: Final = 24 * 60
_TIME_SIGNS: Final = "0123456789:+Z"

# RFC 3339. There is no year 0000, which no date library takes.
_YEAR: Final = "(?:[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])"
_MULTIPLE_OF_FOUR: Final = "(?:0[48]|[2468][048]|[13579][26])"
_DAY_OF_ANY_YEAR: Final = (
    "(?:(?:0[13578]|1[02])-(?:0[1-9]|[12][0-9]|3[01])"
    "|(?:0[469]|11)-(?:0[1-9]|[12][0-9]|30)"
    "|02-(?:0[1-9]|1[0-9]|2[0-8]))"
)
_DATE: Final = f"{_YEAR}-{_DAY_OF_ANY_YEAR}|(?:[0-9]{{2}}{_MULTIPLE_OF_FOUR}|{_MULTIPLE_OF_FOUR}00)-02-29"
_HOUR_AND_MINUTE: Final = "(?:[01][0-9]|2[0-3]):[0-5][0-9]"
_DURATION_TIME: Final = r"T\d+(?:H(?:\d+M(?:\d+S)?)?|M(?:\d+S)?|S)"
_DURATION: Final = rf"P(?:\d+(?:W|(?:Y(?:\d+M(?:\d+D)?)?|M(?:\d+D)?|D)(?:{_DURATION_TIME})?)|{_DURATION_TIME})"

_HEX: Final = "[0-9A-Fa-f]"
_OCTET: Final = "(?:25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])"
_IPV4: Final = rf"{_OCTET}(?:\.{_OCTET}){{3}}"
_LABEL: Final = "[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?"  # RFC 1123

# RFC 5321, section 4.1.2.
_ATOM: Final = "[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"
_LOCAL_PART: Final = rf'{_ATOM}(?:\.{_ATOM})*|"(?:[ !#-\[\]-~]|\\[ -~])*"'
_DOMAIN: Final = r"[A-Za-z0-9]+(?:(?:\.|-+)[A-Za-z0-9]+)*"

# Members of character classes, from RFC 3986 and RFC 3987.
_UNRESERVED_OR_SUB_DELIMITER: Final = r"A-Za-z0-9._~\-!$&'()*+,;="
_UCS_CHARACTERS: Final = "\xa0-\ud7ff\uf900-\ufdcf\ufdf0-\uffef\U000e1000-\U000efffd" + "".join(
    [f"{chr(plane << 16)}-{chr(plane << 16 | 0xFFFD)}" for plane in range(1, 14)]
)
_PRIVATE_USE: Final = "\ue000-\uf8ff\U000f0000-\U000ffffd\U00100000-\U0010fffd"
_PERCENT_ENCODED: Final = f"%{_HEX}{{2}}"

# RFC 6570, with the erratum that admits an apostrophe, and without the operators that it only reserves.
_VARIABLE_PART: Final = f"(?:[A-Za-z0-9_]|{_PERCENT_ENCODED})+"
_VARIABLE: Final = rf"{_VARIABLE_PART}(?:\.{_VARIABLE_PART})*(?::[1-9][0-9]{{0,3}}|\*)?"
_TEMPLATE_LITERAL: Final = rf"[!#$&-;=?-\[\]_a-z~{_UCS_CHARACTERS}{_PRIVATE_USE}]|{_PERCENT_ENCODED}"

_JSON_POINTER: Final = "(?:/(?:[^~]|~[01])*)?"  # RFC 6901

_PATTERNS: Final = {
    "date": _DATE,
    "duration": _DURATION,
    "ipv4": _IPV4,
    "json-pointer": _JSON_POINTER,
    "uri-template": rf"(?:{_TEMPLATE_LITERAL}|\{{[+#./;?&]?{_VARIABLE}(?:,{_VARIABLE})*\}})*",
    "uuid": f"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}",
}
_RESOURCE_IDENTIFIERS: Final = ("uri", "uri-reference", "iri", "iri-reference")


def format_term(terms: Terms, name: str, exact: bool = False) -> Term | None:
    """The strings of a format, or None if the format is unknown and so only an annotation.

    By default these are the strings to generate: a second's fraction and a relative pointer's level have at most
    MAX_DIGITS digits, and a leap second's offset is a multiple of 15 minutes. Pass `exact` to get every valid
    string, which is what a complement or the check of a given value needs.
    """
    key = ("format", name, exact)
    found = terms.named.get(key)
    if found is None:
        found = _build(terms, name, exact)
        if found is not None:
            terms.named[key] = found
    return found


def _build(terms: Terms, name: str, exact: bool) -> Term | None:
    if name in _PATTERNS:
        return _regex(terms, _PATTERNS[name])
    if name in _RESOURCE_IDENTIFIERS:
        return _resource_identifier(terms, name.startswith("iri"), name.endswith("reference"))
    if name == "time":
        return _time(terms, exact)
    if name == "date-time":
        return terms.sequence([_regex(terms, _DATE), _regex(terms, "[Tt]"), _time(terms, exact)])
    if name == "email":
        return _email(terms)
    if name == "hostname":
        return terms.sized(_regex(terms, rf"{_LABEL}(?:\.{_LABEL})*"), 0, _MAX_HOSTNAME_LENGTH)
    if name == "ipv6":
        return _ipv6(terms, 7)
    if name == "relative-json-pointer":
        more_digits = "*" if exact else f"{{0,{MAX_DIGITS - 1}}}"
        return _regex(terms, f"(?:0|[1-9][0-9]{more_digits})(?:#|{_JSON_POINTER})")
    return None


def _regex(terms: Terms, pattern: str) -> Term:
    return python_regex(terms, pattern, "a")


def _time(terms: Terms, exact: bool) -> Term:
    fraction = _regex(terms, r"(?:\.[0-9]+)?" if exact else rf"(?:\.[0-9]{{1,{MAX_DIGITS}}})?")
    offset = _regex(terms, f"[Zz]|[+-]{_HOUR_AND_MINUTE}")
    ordinary = terms.sequence([_regex(terms, f"{_HOUR_AND_MINUTE}:[0-5][0-9]"), fraction, offset])
    spacing = 1 if exact else 15
    minutes = list(range(spacing - 1, _MINUTES_A_DAY, spacing))
    return terms.union([ordinary, terms.register(_LeapSecond(minutes, 0, fraction, terms.can_spell(_TIME_SIGNS)))])


class _LeapSecond(Term):
    """Second 60 of one of `minutes`, with the offset that makes it 23:59 UTC, after `offset` characters of hh:mm.

    It is expanded only along the paths taken, as every minute of the day has its own ending.
    """

    def __init__(self, minutes: list[int], offset: int, fraction: Term, is_spellable: bool) -> None:
        super().__init__(False)
        self.minutes = minutes
        self.offset = offset
        self.fraction = fraction
        self.shortest = len("23:59:60Z" if minutes[-1] == _MINUTES_A_DAY - 1 else "00:59:60+01:00") - offset
        self.longest = plus(len("00:59:60+01:00") - offset, fraction.longest)
        self.exact = is_spellable

    def derive(self, terms: Terms) -> list[Move]:
        by_character: dict[int, list[int]] = {}
        for minute in self.minutes:
            by_character.setdefault(_clock_codes(minute)[self.offset], []).append(minute)
        moves: list[Move] = []
        for code, minutes in by_character.items():
            if self.offset == len("hh:m"):
                target = self._ending(terms, minutes[0])
            else:
                target = terms.register(_LeapSecond(minutes, self.offset + 1, self.fraction, self.exact))
            moves.extend(terms.followed_by(terms.chars((code, code + 1)), target))
        return moves

    def _ending(self, terms: Terms, minute: int) -> Term:
        behind = _MINUTES_A_DAY - 1 - minute
        offsets = [terms.literal(f"-{_clock(behind)}"), terms.literal(f"+{_clock(-behind % _MINUTES_A_DAY)}")]
        if behind == 0:
            offsets.append(_regex(terms, "[Zz]"))
        return terms.sequence([terms.literal(":60"), self.fraction, terms.union(offsets)])


def _clock_codes(minute: int) -> list[int]:
    return [48 + minute // 600, 48 + minute // 60 % 10, ord(":"), 48 + minute % 60 // 10, 48 + minute % 10]


def _clock(minute: int) -> str:
    return bytes(_clock_codes(minute)).decode()


def _ipv6(terms: Terms, most_beside_gap: int) -> Term:
    """RFC 4291, section 2.2, as one chain of groups, so that a state knows how many it has passed."""
    colon = terms.literal(":")
    group = _regex(terms, f"{_HEX}{{1,4}}")
    ipv4 = _regex(terms, _IPV4)
    at_most = [terms.nothing, group]  # by count: from one to that many groups, where IPv4 counts as two
    while len(at_most) <= most_beside_gap:
        at_most.append(terms.union([ipv4, terms.concat(group, terms.optional(terms.concat(colon, at_most[-1])))]))
    rest = group  # what follows `passed` groups and their colons
    for passed in range(7, 0, -1):
        gap = terms.nothing
        if passed <= most_beside_gap:
            gap = terms.concat(colon, terms.optional(at_most[most_beside_gap - passed]))
        rest = terms.sequence([group, colon, terms.union([rest, gap, ipv4 if passed == 6 else terms.nothing])])
    return terms.union([rest, terms.sequence([colon, colon, terms.optional(at_most[most_beside_gap])])])


def _email(terms: Terms) -> Term:
    # Here "::" must stand for at least two groups.
    address = terms.union([_regex(terms, _IPV4), terms.concat(terms.literal("IPv6:"), _ipv6(terms, 6))])
    host = terms.union([_regex(terms, _DOMAIN), _bracketed(terms, address)])
    return terms.sequence([_regex(terms, _LOCAL_PART), terms.literal("@"), host])


def _resource_identifier(terms: Terms, is_international: bool, may_be_relative: bool) -> Term:
    """RFC 3986, or RFC 3987. An IPv4 host needs no rule, as it is also a registered name."""
    plain = _UNRESERVED_OR_SUB_DELIMITER + (_UCS_CHARACTERS if is_international else "")
    path_rest = _encoded_run(terms, plain + ":@/")
    slash_and_path = terms.optional(terms.concat(terms.literal("/"), path_rest))

    future_address = _regex(terms, rf"[Vv]{_HEX}+\.[{_UNRESERVED_OR_SUB_DELIMITER}:]+")
    host = terms.union([_encoded_run(terms, plain), _bracketed(terms, terms.union([_ipv6(terms, 7), future_address]))])
    user = terms.optional(terms.concat(_encoded_run(terms, plain + ":"), terms.literal("@")))
    with_authority = terms.sequence([terms.literal("//"), user, host, _regex(terms, "(?::[0-9]*)?"), slash_and_path])

    rootless_path = terms.optional(terms.concat(_encoded(terms, plain + ":@"), path_rest))
    from_root = terms.union([with_authority, terms.concat(terms.literal("/"), rootless_path)])
    start = terms.concat(_regex(terms, "[A-Za-z][A-Za-z0-9+.-]*:"), terms.union([from_root, rootless_path]))
    if may_be_relative:
        first_segment = terms.repeat(_encoded(terms, plain + "@"), 1, UNBOUNDED)
        start = terms.union([start, from_root, terms.concat(first_segment, slash_and_path), terms.empty])

    query = _encoded_run(terms, plain + ":@/?" + (_PRIVATE_USE if is_international else ""))
    fragment = terms.optional(terms.concat(terms.literal("#"), _encoded_run(terms, plain + ":@/?")))
    return terms.sequence([start, terms.optional(terms.concat(terms.literal("?"), query)), fragment])


def _encoded(terms: Terms, members: str) -> Term:
    return terms.union([_regex(terms, f"[{members}]"), _regex(terms, _PERCENT_ENCODED)])


def _encoded_run(terms: Terms, members: str) -> Term:
    return terms.repeat(_encoded(terms, members), 0, UNBOUNDED)


def _bracketed(terms: Terms, inside: Term) -> Term:
    return terms.sequence([terms.literal("["), inside, terms.literal("]")])
