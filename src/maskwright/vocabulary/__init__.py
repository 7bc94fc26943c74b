"""The bytes of each token, read from any supported tokenizer."""

from maskwright.vocabulary.vocabulary import Vocabulary

__all__ = ["Vocabulary"]
