"""What a reader learns from a tokenizer."""

from collections.abc import Callable, Iterable


class TokenTable:
    """Token bytes by id, before end tokens and the logit width are settled."""

    def __init__(
        self,
        tokens: list[bytes | None],
        special_tokens: dict[str, int],
        encode_text: Callable[[str], list[int]] | None,
        eos_token_id: int | None = None,
    ) -> None:
        self.tokens = tokens
        self.trained_count = len(tokens)  # later ids were added after the tokenizer was trained
        self.special_tokens = special_tokens
        self.encode_text = encode_text
        self.eos_token_id = eos_token_id
        self.set_tokens((token, None) for token in special_tokens.values())

    def set_tokens(self, entries: Iterable[tuple[int, bytes | None]]) -> None:
        for token, spelled in entries:
            self.tokens += [None] * (token + 1 - len(self.tokens))
            self.tokens[token] = spelled

    def add_special_token(self, text: str, token: int) -> None:
        self.special_tokens[text] = token
        self.set_tokens([(token, None)])

    def drop_added_tokens_from(self, size: int) -> None:
        """Some tokenizers add tokens that their model has no logit for."""
        del self.tokens[max(size, self.trained_count) :]
        self.special_tokens = {text: token for text, token in self.special_tokens.items() if token < size}
