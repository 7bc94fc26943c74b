"""Regexes, grammars, choices and tags that are huge, deep, ambiguous or malformed."""

import json

import pytest
from hostile.harness import case, check
from tag_formats import TEXT, const, schema, sequence, tag, triggered

pytestmark = pytest.mark.slow_interpreted

CASES = []
QUICK_CASES = []
HOST = "some-long-label.of.a.host.name.in.an.example.org."
PROSE = "the quick brown fox jumps over the lazy dog " * 50


def hostile(make_case):
    QUICK_CASES.append(make_case)
    return costly(make_case)


def costly(make_case):
    """Left to `make hostile`: most of these run until a limit on work stops them."""
    CASES.append(make_case)
    return make_case


def han(index):
    return chr(0x4E00 + index)


def lines(count, line):
    return "".join(line.format(i=index, next=index + 1) + "\n" for index in range(count))


def nested(depth, inner, wrap):
    for _ in range(depth):
        inner = wrap(inner)
    return inner


def tag_case(expect, form, accept=(), reject=()):
    return case("structural_tag", expect, {"type": "structural_tag", "format": form}, accept, reject)


# Regexes.


@hostile
def regex_literal_100000():
    return case("regex", "works", "ab" * 50_000, [], ["abb"])


@hostile
def regex_literal_20_million():
    return case("regex", "either", "ab" * 10_000_000, [], ["abb"])


@hostile
def regex_words_20000():
    return case("regex", "works", "|".join(f"word{index}" for index in range(20_000)), ["word19999"], ["word20000"])


@hostile
def regex_groups_100000_deep():
    return case("regex", "refuse", "(" * 100_000 + "a" + ")" * 100_000)


@hostile
def regex_loops_190_deep():
    return case("regex", "either", "(a" * 190 + ")*b" * 190, ["aaabbbb", "b"], ["c"])


@hostile
def regex_lookaheads_190_deep():
    return case("regex", "either", "(?!(?=a)" * 95 + "b" + ")*" * 95 + "[ab]+", ["ab"], ["c"])


@hostile
def regex_lookbehinds_90_deep():
    return case("regex", "either", "[ab]*" + "(?<=." * 90 + ")" * 90, ["ab"], [""])


@hostile
def regex_growing_prefixes():
    return case("regex", "either", "(?:" * 190 + "a" * 50_000 + ")b" * 190, [], ["b"])


@hostile
def regex_optional_parts_20000():
    return case("regex", "either", "a?" * 20_000, ["a" * 50], ["b"])


@hostile
def regex_optional_then_required():
    return case("regex", "works", "a?" * 200 + "a" * 200, ["a" * 200, "a" * 400], ["a" * 199, "a" * 401])


@hostile
def regex_chinese_words_20000():
    words = [han(index * 7 % 6000) + han(index % 997) for index in range(20_000)]
    return case(
        "regex", "works", f"(?:{'|'.join(words)}|[a-z]+)(?:,(?:{'|'.join(words)}))*", [",".join(words[:9])], [","]
    )


@costly
def regex_distinct_optional_parts_20000():
    return case("regex", "either", "".join(han(index) + "?" for index in range(20_000)), [han(5) + han(900)], ["b"])


@hostile
def regex_count_of_4_billion():
    return case("regex", "works", "[a-z ]{4000000000}", [], [PROSE])


@hostile
def regex_counts_of_counts_of_counts():
    return case("regex", "either", "(((ab){4000000000}){4000000000}){4000000000}|c", ["c"], ["abab"])


@hostile
def regex_open_counts_100_deep():
    return case("regex", "either", "(" * 100 + "a" + "){2,4000000000}" * 100 + "|b", ["b"], ["aaaa"])


@hostile
def regex_count_of_a_million_digits():
    return case("regex", "refuse", "a{" + "9" * 1_000_000 + "}")


@hostile
def regex_hostname():
    return case("regex", "works", r"(?=.{1,255}$)([a-z0-9-]{1,63}\.){1,127}", [HOST * 5], [HOST * 6])


@hostile
def regex_ambiguous_hostname():
    return case("regex", "works", r"(?=.{1,255}$)(.{1,63}\.){1,127}", [HOST], [HOST * 6])


@hostile
def regex_ambiguous_counted_words():
    return case("regex", "works", r"(\w{1,30}\s?){1,200}", [PROSE[:400]], ["a  b"])


@hostile
def regex_lookaheads_for_26_letters():
    letters = "abcdefghijklmnopqrstuvwxyz"
    return case("regex", "either", "".join(f"(?=.*{letter})" for letter in letters) + ".*", [PROSE[:44]], ["abc"])


@hostile
def regex_lookaheads_20000():
    return case("regex", "either", "".join(f"(?!{index}x)" for index in range(20_000)) + r"\d+x", ["20000x"], ["7x"])


@costly
def regex_coprime_lookaheads():
    return case("regex", "either", "".join(f"(?=(a{{{n}}})+$)" for n in (7, 11, 13, 17, 19, 23, 29)) + "a+", [], ["a"])


@hostile
def regex_lookbehinds_2000():
    pattern = "(." + "".join(f"(?<!{han(index)}a)" for index in range(2000)) + ")*"
    return case("regex", "either", pattern, ["ba"], [han(7) + "a"])


@costly
def regex_word_boundaries_20000():
    return case("regex", "either", r"\b\w+\b " * 10_000, [], ["a b"])


@costly
def regex_anchors_100000():
    return case("regex", "either", "(^|$)" * 100_000 + "a", ["a"], ["b"])


@hostile
def regex_backreferences_multiply():
    pattern = "([a-z])" * 8 + "".join(f"\\{number}" for number in range(1, 9))
    return case("regex", "either", pattern, ["abcdefgh" * 2], ["abcdefghabcdefgx"])


@hostile
def regex_backreferences_50000():
    return case("regex", "either", "([a-z]x{90})" + r"\1" * 50_000, [], ["b"])


@hostile
def regex_conditionals_multiply():
    pattern = "(a)?" * 40 + "".join(f"(?({number})b|c)" for number in range(1, 41))
    return case("regex", "either", pattern, ["c" * 40], ["c"])


@costly
def regex_atomic_options_20000():
    return case("regex", "either", "(?>" + "|".join(f"{index:05}" for index in range(20_000)) + ")", ["00007"], ["7"])


@hostile
def regex_class_of_10_million():
    return case("regex", "either", "[" + "ab" * 5_000_000 + "]", ["a"], ["c"])


@costly
def regex_class_of_500000_ranges():
    members = "".join(chr(0x10000 + 2 * index) for index in range(500_000))
    return case("regex", "either", f"[{members}]+", [members[:20]], ["\U00010001"])


@hostile
def regex_large_classes_20000():
    return case("regex", "either", "".join(rf"[\w{chr(0xF0000 + index)}]" for index in range(20_000)), [], ["a!"])


@hostile
def regex_overlapping_large_classes():
    pattern = "|".join(rf"[^\W{han(index)}]{index}" for index in range(3000))
    return case("regex", "either", pattern, ["a7"], [han(7) + "7"])


@hostile
def regex_single_characters_100000():
    return case(
        "regex", "either", "|".join(chr(0x10000 + 2 * index) for index in range(100_000)), ["\U00010000"], ["a"]
    )


@costly
def regex_properties_2000():
    return case(
        "regex", "either", "".join(rf"\p{{L{' ' * (i % 50)}{'_' * (i // 50)}}}" for i in range(2000)), [], ["1"]
    )


@hostile
def regex_folded_ranges_20000():
    return case("regex", "either", "(?i)" + "".join(f"[a-{han(index)}]" for index in range(20_000)), [], ["a!"])


@hostile
def regex_comment_of_30_million():
    return case("regex", "either", "(?#" + "x" * 30_000_000 + ")a", ["a"], ["x"])


@hostile
def regex_lone_surrogate():
    return case("regex", "works", "a|\ud800|[\udc00-\udfff]", ["a"], [""])


@hostile
def regex_only_a_lone_surrogate():
    return case("regex", "refuse", "\ud800")


@hostile
def regex_output_of_200000():
    return case("regex", "works", r"([a-z]{1,20} ){1,100000}", [PROSE * 90], [PROSE + " "])


# GBNF.


@hostile
def gbnf_chain_of_30000_rules():
    text = "root ::= r0\n" + lines(30_000, 'r{i} ::= "a" r{next} | "b"') + 'r30000 ::= "c"'
    return case("gbnf", "works", text, ["a" * 500 + "b"], ["ac"])


@costly
def gbnf_chain_of_30000_first_calls():
    text = "root ::= r0\n" + lines(30_000, 'r{i} ::= r{next} "a" | "b{i}"') + 'r30000 ::= "c"'
    return case("gbnf", "either", text, ["b2aa"], ["b2a"])


@costly
def gbnf_chain_of_30000_nullable_rules():
    text = "root ::= r0{2,9}\n" + lines(30_000, 'r{i} ::= r{next} "a"? | [b-c]') + "r30000 ::="
    return case("gbnf", "either", text, ["ba"], ["d"])


@costly
def gbnf_lazy_chain_of_30000_rules():
    text = "root[lazy] ::= r0\n" + lines(30_000, 'r{i} ::= "a" r{next} | "b"') + 'r30000 ::= "c"'
    return case("gbnf", "either", text, ["aab"], ["ac"])


@costly
def gbnf_left_cycle_of_10000_rules():
    text = "root ::= r0\n" + lines(10_000, 'r{i} ::= r{next} "a" | "b" r{i} "c" | "d"') + "r10000 ::= r0"
    return case("gbnf", "either", text, ["daa", "bdc"], ["a"])


@hostile
def gbnf_cycle_that_settles_slowly():
    everything = " | ".join(f"r{index}" for index in range(5000))
    text = f'root ::= "(" ({everything}) ")" | "x"\n' + lines(5000, "r{i} ::= r{next} root") + "r5000 ::= root"
    return case("gbnf", "either", text, ["(xx)"], ["(x)"])


@hostile
def gbnf_doubling_rules():
    text = "root ::= r0\n" + lines(200, "r{i} ::= r{next} r{next}") + 'r200 ::= "a"'
    return case("gbnf", "works", text, [], ["a" * 300])


@costly
def gbnf_doubling_nullable_rules():
    text = "root ::= r0\n" + lines(60, "r{i} ::= r{next} r{next}") + 'r60 ::= "a"?'
    return case("gbnf", "either", text, ["a" * 10], ["b"])


@hostile
def gbnf_lazy_doubling_rules():
    text = "root[lazy] ::= r0\n" + lines(60, "r{i} ::= r{next} r{next}") + "r60 ::= [ab]"
    return case("gbnf", "either", text, [], ["ab"])


@hostile
def gbnf_options_100000():
    text = "root ::= " + " | ".join(f'"item {index}"' for index in range(100_000))
    return case("gbnf", "works", text, ["item 99999"], ["item 100000"])


@costly
def gbnf_options_of_20000_rules():
    text = "root ::= " + " | ".join(f"r{index}" for index in range(20_000)) + "\n"
    return case("gbnf", "either", text + lines(20_000, 'r{i} ::= "{i}(" root? ")"'), ["7(19999())"], ["7("])


@costly
def gbnf_single_classes_100000():
    text = "root ::= " + " | ".join(f"[{chr(0x10000 + 4 * i)}{chr(0x10002 + 4 * i)}]" for i in range(100_000))
    return case("gbnf", "either", text, ["\U00010002"], ["a"])


@hostile
def gbnf_sequence_of_a_million():
    return case("gbnf", "either", "root ::= " + "[ab] " * 1_000_000, [], ["ab"])


@costly
def gbnf_optional_parts_20000():
    return case("gbnf", "either", "root ::= (" + '"a"? "b"? ' * 10_000 + "){2,9}", ["abba"], ["c"])


@hostile
def gbnf_growing_prefixes():
    return case("gbnf", "either", "root ::= " + "(" * 390 + "[ab] " * 150_000 + ') "c"' * 390, [], ["c"])


@hostile
def gbnf_literal_of_30_million():
    return case("gbnf", "either", 'root ::= "' + "é" * 30_000_000 + '"', [], ["éa"])


@hostile
def gbnf_escapes_7_million():
    return case("gbnf", "either", 'root ::= "' + r"\x61" * 7_000_000 + '"', [], ["ab"])


@hostile
def gbnf_blank_lines_30_million():
    return case("gbnf", "either", 'root ::= "a"' + "\n" * 30_000_000, ["a"], [""])


@costly
def gbnf_special_tokens_100000():
    return case("gbnf", "either", 'root ::= "' + "<|python_tag|>" * 100_000 + '"', [], ["a"])


@hostile
def gbnf_repeats_100000_deep():
    return case("gbnf", "either", 'root ::= "a"' + "*" * 100_000, ["aa"], ["b"])


@hostile
def gbnf_loops_190_deep():
    return case("gbnf", "either", "root ::= " + '("a" ' * 130 + ')* "b"' * 130, ["aaabbbb", "b"], ["c"])


@hostile
def gbnf_counts_of_counts():
    return case(
        "gbnf", "either", 'root ::= (("a"{0,4000000000} "b"?){0,4000000000} "c"?){5,4000000000}', ["aabcab"], ["d"]
    )


@hostile
def gbnf_ambiguous_sums():
    return case("gbnf", "either", 'root ::= root "+" root | root root | [0-9]', ["1+2" * 40], ["1++"])


@hostile
def gbnf_palindromes():
    text = 'root ::= "a" root "a" | "b" root "b" | [ab]?'
    return case("gbnf", "works", text, ["a" * 1000], ["a" * 500 + "b"])


@hostile
def gbnf_left_recursion_for_50000():
    text = 'root ::= root "+" term | term\nterm ::= term "*" [0-9] | "(" root ")" | [0-9]'
    return case("gbnf", "works", text, ["1*2+" * 12_500 + "3"], ["1*2+"])


@costly
def gbnf_properties_2000():
    text = "root ::= " + "".join(rf"[\p{{L{' ' * (i % 50)}{'_' * (i // 50)}}}]" for i in range(2000))
    return case("gbnf", "either", text, [], ["1"])


@costly
def gbnf_negated_tokens_5000():
    return case("gbnf", "either", "root ::= " + " ".join(f"!<[{index}]>" for index in range(5000)), [], ["a"])


@hostile
def gbnf_dispatch_of_600_tags():
    pairs = ", ".join(f'("<tool{index}>", x)' for index in range(600))
    return case("gbnf", "works", f'root ::= TagDispatch({pairs})\nx ::= "!"', ["a<tool7>!"], ["<tool7>a"])


@hostile
def gbnf_dispatch_of_overlapping_tags():
    pairs = ", ".join(f'("{"a" * 990}{index:02}", x)' for index in range(80))
    return case("gbnf", "either", f'root ::= TagDispatch({pairs})\nx ::= "!"', ["aab"])


@hostile
def gbnf_token_dispatch_of_20000():
    pairs = ", ".join(f"({index}, x)" for index in range(20_000, 40_000))
    return case("gbnf", "either", f'root ::= TokenTagDispatch({pairs})\nx ::= "!"', ["a"])


@hostile
def gbnf_lone_surrogate():
    return case("gbnf", "works", 'root ::= "a" | "\ud800" | [\\udc00] | Substring("\ud800")', ["a", ""], ["b"])


# Lark.


@hostile
def lark_endless_templates():
    return case("lark", "refuse", 'start: t{"a"}\nt{x}: x | t{pair{x}} | t{t{x}}\npair{x}: x x')


@hostile
def lark_template_arguments_100000_deep():
    return case("lark", "refuse", "start: " + "t{" * 100_000 + '"a"' + "}" * 100_000 + "\nt{x}: x")


@hostile
def lark_doubling_terminals():
    text = "start: T0\n" + lines(100, "T{i}: T{next} T{next}") + "T100: /[ab]/"
    return case("lark", "either", text, [], ["ab"])


@hostile
def lark_doubling_terminals_that_look_around():
    text = "start: T0\n" + lines(100, "T{i}: T{next} T{next}") + "T100: /a(?!b)/"
    return case("lark", "either", text, [], ["aa"])


@costly
def lark_chain_of_30000_terminals():
    text = "start: T0\n" + lines(30_000, 'T{i}: "a" T{next}?') + 'T30000: "b"'
    return case("lark", "works", text, ["a" * 100], ["ab"])


@costly
def lark_chain_of_30000_lazy_terminals():
    text = "start: T0\n" + lines(30_000, 'T{i}: "a" T{next}') + "T30000: /.*?b/"
    return case("lark", "either", text, [], ["ab"])


@hostile
def lark_lazy_regexes_20000():
    text = "start: " + " ".join(rf"/\w+?{index}\p{{Lu}}/i" for index in range(20_000))
    return case("lark", "either", text, [], ["!"])


@hostile
def lark_long_lazy_regexes():
    return case(
        "lark", "either", "start: " + " ".join(f"/{'ab' * 300_000}.*?{index}/" for index in range(40)), [], ["b"]
    )


@hostile
def lark_negations_100000_deep():
    return case("lark", "refuse", "start: T\nT: " + "~" * 100_001 + '"a"')


@hostile
def lark_negations_in_groups():
    return case("lark", "either", "start: T\nT: " + '~("a" ' * 190 + ")" * 190, ["b"])


@hostile
def lark_grammars_20_deep_in_groups():
    text = nested(19, 'start: "a"', lambda inner: "start: " + '("b" | "c" ' * 190 + f"%lark {{ {inner} }}" + ")" * 190)
    return case("lark", "either", text, ["ccb"], ["a"])


@hostile
def lark_grammars_in_templates():
    inner = "%lark { start: " + '"a" ' * 20_000 + "}"
    return case("lark", "either", f"start: t{{{inner}}}\nt{{x}}: " + "x " * 20_000, [], ["b"])


@hostile
def lark_extended_50000_times():
    return case("lark", "either", 'start: "x"\n' + lines(50_000, '%extend start: "{i}"'), ["49999"], ["y"])


@hostile
def lark_imports_a_million():
    return case("lark", "either", "start: INT\n" + "%import common.INT\n" * 1_000_000, ["7"], ["a"])


@hostile
def lark_parameters_5_million():
    return case("lark", "either", 'start: "a"\nt{' + "p," * 5_000_000 + "p}: p", ["a"], ["b"])


@hostile
def lark_comments_after_a_rule():
    return case("lark", "either", 'start: "a"\n' + "//\n" * 5_000_000, ["a"], ["b"])


@hostile
def lark_ignored_terminals_5000():
    text = 'start: "a"+\n' + lines(5000, '%ignore "#{i};"')
    return case("lark", "works", text, ["a#7;#4999;a"], ["a#5000;"])


@costly
def lark_schemas_20000():
    text = "start: " + " | ".join(f'%json {{"const": {index}}}' for index in range(20_000))
    return case("lark", "either", text, ["19999"], ["20000"])


@hostile
def lark_schema_100000_deep():
    return case("lark", "refuse", "start: %json " + '{"items": ' * 100_000 + "{}" + "}" * 100_000)


@hostile
def lark_substrings_of_50000_characters():
    text = "start: %regex " + json.dumps({"substring_chars": PROSE * 23})
    return case("lark", "either", text, [PROSE[7:300]], ["fox fox"])


@hostile
def lark_substrings_of_20_million_characters():
    return case("lark", "either", "start: %regex " + json.dumps({"substring_words": "a " * 10_000_000}), ["a a"], ["b"])


@costly
def lark_long_suffix():
    text = f'start: text "!"\ntext[suffix="{"a" * 999}"]: /.*/'
    return case("lark", "either", text, ["b" + "a" * 999 + "!"], ["a" * 998 + "!"])


@hostile
def lark_huge_limits():
    text = "start: text\ntext[max_tokens=4000000000, max_chars=4000000000]: /.*/"
    return case("lark", "works", text, [PROSE], ["\n"])


# Choices.


@costly
def choice_of_a_million():
    return case("choice", "works", [f"option {index}" for index in range(1_000_000)], ["option 999999"], ["option "])


@hostile
def choice_of_5000_prefixes():
    return case("choice", "works", ["a" * size for size in range(5000)], ["a" * 4999, ""], ["a" * 5000])


@hostile
def choice_of_two_long_options():
    return case("choice", "either", ["ab" * 5_000_000 + end for end in "cd"], [], ["abb"])


@hostile
def choice_with_a_lone_surrogate():
    return case("choice", "refuse", ["a", "\ud800"])


# Structural tags.


@hostile
def tags_10000_with_one_trigger():
    arguments = {"type": "object", "properties": {"x": {"type": "integer"}}}
    calls = [tag(f"<call=f{index}>", schema(arguments), "</call>") for index in range(10_000)]
    return tag_case("works", triggered(["<call="], *calls), ['Hi <call=f9999>{"x": 1}</call>'], ["<call=f10000>"])


@hostile
def tags_3000_with_their_own_triggers():
    calls = [tag(f"<f{index}>", const("x"), f"</f{index}>") for index in range(3000)]
    return tag_case("works", triggered([call["begin"] for call in calls], *calls), ["a <f7>x</f7> b"], ["<f7>y"])


@hostile
def tags_3000_with_free_text():
    calls = [tag(f"<f{index}>", TEXT, f"</f{index}>") for index in range(3000)]
    return tag_case("works", triggered(["<f"], *calls), ["a <f7>x</f8></f7> b"], ["<f7>y"])


@hostile
def tags_with_20000_triggers_and_excludes():
    calls = [tag(f"<f{index}>", const("x"), "") for index in range(20_000)]
    form = triggered([call["begin"] for call in calls], *calls, excludes=[f"[{index}]" for index in range(20_000)])
    return tag_case("either", form, ["a <f7>x"], ["[7]"])


@hostile
def tag_with_2000_banned_words():
    banned = [f"{word}{index}" for word in PROSE.split()[:8] for index in range(250)]
    return tag_case("works", tag("", {**TEXT, "excludes": banned}, "."), [PROSE + "."], ["a fox7."])


@hostile
def tag_with_50000_excludes():
    return tag_case("either", {**TEXT, "excludes": [f"word{index} " for index in range(50_000)]}, [PROSE], ["word7 "])


@hostile
def tag_with_a_trigger_of_100000():
    return tag_case("either", triggered(["a" * 100_000], tag("a" * 100_000, TEXT, "b")), ["aab"])


@hostile
def tag_with_an_end_of_10_million():
    return tag_case("either", tag("<", TEXT, ">" + "x" * 10_000_000), [], ["<a>"])


@hostile
def tag_with_20000_ends():
    ends = [f"</{index}>" for index in range(20_000)]
    return tag_case("either", tag("<", sequence(TEXT), ends), ["<a</7>"], ["<a</7></8>"])


@hostile
def tags_with_two_ends_60_deep():
    form = nested(60, const("x"), lambda inner: tag("<", inner, ["a", "b"]))
    return tag_case("works", form, ["<" * 60 + "x" + "ab" * 30], ["<x"])


@hostile
def tags_with_many_ends_and_large_contents():
    content = sequence({"type": "grammar", "grammar": 'root ::= "a" #' + " " * 5_000_000})
    return tag_case("either", tag("<", content, [f"</{index}>" for index in range(2000)]), ["<a</7>"], ["<a"])


@hostile
def tags_100000_deep():
    text = '{"format": ' + '{"type": "optional", "content": ' * 100_000 + json.dumps(TEXT) + "}" * 100_001
    return case("structural_tag", "refuse", text)


@costly
def tag_repeats_190_deep():
    form = nested(190, const("a"), lambda inner: {"type": "repeat", "min": 0, "max": 3, "content": inner})
    return tag_case("either", form, ["aaaa"], ["b"])


@hostile
def tag_repeats_of_2_billion():
    most = 2**31 - 1
    return tag_case("works", {"type": "repeat", "min": most, "max": most, "content": const("a")}, [], ["a" * 500])


@hostile
def tag_repeats_of_free_text():
    return tag_case("either", {"type": "repeat", "min": 2, "max": 1_000_000, "content": TEXT}, [PROSE[:300]])


@costly
def tag_sequence_of_200000():
    return tag_case("either", sequence(*[const("ab")] * 200_000), [], ["abab"])


@hostile
def tag_sequence_of_3000_free_texts():
    return tag_case("either", sequence(*[TEXT] * 3000), [PROSE[:100]])


@hostile
def tag_with_20000_token_sets():
    elements = [{"type": "exclude_token", "exclude_tokens": [index]} for index in range(20_000)]
    return tag_case("either", sequence(*elements), [], ["a"])


@costly
def tag_with_a_million_excluded_tokens():
    return tag_case("either", {"type": "any_tokens", "exclude_tokens": ["x"] * 1_000_000}, ["a"], ["x"])


@costly
def tag_with_huge_whitespace():
    return tag_case(
        "either", schema({"type": "array"}, max_whitespace_cnt=2**31 - 1), ["[" + " " * 5000 + "1]"], ["[,"]
    )


@hostile
def tag_with_500_xml_parameters():
    text = "".join(f"<parameter=p{index}>v</parameter>" for index in range(500))
    form = schema({"type": "object", "additionalProperties": {"type": "string"}}, style="qwen_xml")
    return tag_case("either", form, [text], [text + "<parameter=p7>v</parameter>"])


@hostile
def tag_with_a_lone_surrogate():
    return tag_case("refuse", tag("\ud800", TEXT, "."))


@pytest.mark.parametrize("make_case", QUICK_CASES)
def test_gets_what_it_is_owed(make_case, llama3_vocabulary):
    check(llama3_vocabulary, make_case())
