"""GBNF and Lark grammars: two readers, one tree, and one lowering."""
