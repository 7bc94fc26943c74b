"""Each target takes a source of random choices, and raises if the product crashes or an oracle disagrees."""

from fuzz import documents, grammars, matchers, regexes

TARGETS = {
    target.__name__: target
    for target in [
        regexes.python_regex,
        regexes.ecma_regex,
        grammars.gbnf,
        grammars.tag_dispatch,
        grammars.lark,
        grammars.grammar_language,
        documents.json_schema,
        documents.structural_tag,
        matchers.matcher_calls,
    ]
}
