"""Every way in which a request can ask for a constraint."""

from dataclasses import replace
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, StrictBool

from maskwright.backends.params import GuidedDecodingParams
from maskwright.server.api.fields import Fields, Items, SamplingFields
from maskwright.server.errors import ApiError, blaming
from maskwright.server.guidance import Guidance

Schema = dict[str, Any] | StrictBool | str


class Asked(NamedTuple):
    """One constraint of a request."""

    param: str
    kind: str  # the field of GuidedDecodingParams
    value: Any
    description: str | None = None


class TextFormat(Fields):
    type: Literal["text"]

    def asked(self, param: str) -> Asked | None:
        return None


class JsonObjectFormat(Fields):
    type: Literal["json_object"]

    def asked(self, param: str) -> Asked | None:
        return Asked(param, "json_object", True)


class NamedSchema(Fields):
    """Every schema is enforced, strict or not."""

    name: str = "response"
    description: str | None = None
    schema_: Schema = Field(alias="schema")
    strict: bool | None = None

    def asked(self, param: str) -> Asked | None:
        return Asked(f"{param}.schema", "json", self.schema_, self.description)


class JsonSchemaFormat(Fields):
    type: Literal["json_schema"]
    json_schema: NamedSchema

    def asked(self, param: str) -> Asked | None:
        return self.json_schema.asked(f"{param}.json_schema")


class StructuralTagFormat(Fields):
    type: Literal["structural_tag"]
    format: dict[str, Any] | None = None
    structures: Items[Any] | None = None
    triggers: Items[Any] | None = None

    def asked(self, param: str) -> Asked | None:
        return Asked(param, "structural_tag", {name: value for name, value in self if value is not None})


_Format = TextFormat | JsonObjectFormat | NamedSchema | JsonSchemaFormat | StructuralTagFormat
ResponseFormat = Annotated[
    TextFormat | JsonObjectFormat | JsonSchemaFormat | StructuralTagFormat, Field(discriminator="type")
]


class StructuredOutputs(Fields):
    """vLLM's current form."""

    harmless = frozenset({"disable_fallback"})  # there is none

    json_: Schema | None = Field(default=None, alias="json")
    json_object: bool = False
    regex: str | None = None
    choice: Items[str] | None = None
    grammar: str | None = None
    structural_tag: dict[str, Any] | str | None = None
    whitespace_pattern: str | None = None
    disable_any_whitespace: bool = False
    disable_additional_properties: bool = False

    def asked(self) -> list[Asked]:
        values = {kind: getattr(self, kind) for kind in ("regex", "choice", "grammar", "structural_tag")}
        values |= {"json": self.json_, "json_object": self.json_object or None}
        return [Asked(f"structured_outputs.{kind}", kind, value) for kind, value in values.items() if value is not None]


class ConstraintFields(SamplingFields):
    guided_json: Schema | None = None
    guided_regex: str | None = None
    guided_choice: Items[str] | None = None
    guided_grammar: str | None = None
    guided_whitespace_pattern: str | None = None
    guided_decoding_backend: str | None = None
    structural_tag: dict[str, Any] | str | None = None
    structured_outputs: StructuredOutputs = StructuredOutputs()
    json_schema: Schema | None = None  # this and the next two are SGLang's
    regex: str | None = None
    ebnf: str | None = None

    def guidance(self, form: _Format | None, form_param: str = "response_format") -> Guidance:
        response_format = None if form is None else form.asked(form_param)
        backend = self.guided_decoding_backend
        asked = [
            Asked(name, kind, value) for name, kind in _KINDS.items() if (value := getattr(self, name)) is not None
        ]
        asked += [*self.structured_outputs.asked(), *filter(None, [response_format])]
        if len(asked) > 1:
            names = ", ".join(each.param for each in asked)
            raise ApiError(f"only one constraint may be given, but there are {len(asked)}: {names}", asked[1].param)
        options = self._json_options()
        if not asked:
            for option in options:
                raise ApiError(f"{option.param} needs a JSON constraint to apply to", option.param)
            return Guidance(backend=backend)
        param, kind, value, description = asked[0]
        guided = GuidedDecodingParams(**{kind: value})
        for option in options:
            with blaming(option.param):
                guided = replace(guided, **{option.kind: option.value})
        with blaming(param):
            return Guidance(guided.to_spec(), param, backend, response_format is not None, description)

    def _json_options(self) -> list[Asked]:
        names = ("whitespace_pattern", "disable_any_whitespace", "disable_additional_properties")
        options = [Asked(f"structured_outputs.{name}", name, getattr(self.structured_outputs, name)) for name in names]
        options.append(Asked("guided_whitespace_pattern", "whitespace_pattern", self.guided_whitespace_pattern))
        if options[0].value is not None and options[-1].value is not None:
            raise ApiError(f"give {options[0].param} or {options[-1].param}, not both", options[-1].param)
        return [option for option in options if option.value not in (None, False)]


_KINDS = {
    "guided_json": "json",
    "guided_regex": "regex",
    "guided_choice": "choice",
    "guided_grammar": "grammar",
    "structural_tag": "structural_tag",
    "json_schema": "json",
    "regex": "regex",
    "ebnf": "grammar",
}
