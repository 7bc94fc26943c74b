"""The default model behind a real server process, through the official client."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import jsonschema
import lark
import openai
import pytest
from pydantic import BaseModel, Field

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
EIFFEL = {
    "type": "object",
    "properties": {
        "landmark": {"type": "string", "maxLength": 40},
        "height": {"type": "number", "exclusiveMinimum": 0},
        "unit": {"enum": ["meters", "feet"]},
    },
    "required": ["landmark", "height", "unit"],
    "additionalProperties": False,
}
SQL = r"""
start: "SELECT " column (", " column)~0..2 " FROM " table where? ";"
where: " WHERE " column " " COMPARISON " " NUMBER
column: "name" | "age" | "email"
table: "users" | "orders"
COMPARISON: "=" | "<" | ">"
NUMBER: /[0-9]{1,3}/
"""


class Capital(BaseModel):
    country: Literal["France", "Spain", "Italy"]
    capital: str = Field(max_length=20)


class GetWeather(BaseModel):
    """Get the weather of a city."""

    city: str = Field(max_length=20)


@pytest.fixture(scope="module")
def server(start_server):
    with start_server("--reasoning-parser", "deepseek_r1") as server:
        yield server


def asking(question, **fields):
    messages = [{"role": "user", "content": question}]
    return {"model": MODEL, "messages": messages, "temperature": 0, "max_tokens": 200, **fields}


def test_the_default_model_is_listed(server):
    assert [model.id for model in server.client.models.list()] == [MODEL]
    assert server.client.models.retrieve(MODEL).id == MODEL


def test_the_eiffel_tower_through_guided_json(server):
    question = "How tall is the Eiffel tower? Answer in JSON, with the landmark, its height and the unit."
    reply = server.client.chat.completions.create(**asking(question, extra_body={"guided_json": EIFFEL}))
    answer = json.loads(reply.choices[0].message.content)
    jsonschema.validate(answer, EIFFEL)
    assert "Eiffel" in answer["landmark"]
    assert reply.choices[0].finish_reason == "stop"


def test_a_streamed_grammar_with_a_free_preamble(server):
    grammar = 'root ::= preamble "\\nVerdict: " ("yes" | "no")\npreamble ::= [^\\n]{10,60}'
    options = {"stream": True, "stream_options": {"include_usage": True}, "extra_body": {"guided_grammar": grammar}}
    *chunks, last = server.client.chat.completions.create(**asking("Is the sea salty?", **options))
    texts = [chunk.choices[0].delta.content or "" for chunk in chunks]
    assert re.fullmatch(r".{10,60}\nVerdict: (yes|no)", "".join(texts))
    assert len(list(filter(None, texts))) > 2
    assert (chunks[0].choices[0].delta.role, chunks[-1].choices[0].finish_reason) == ("assistant", "stop")
    assert last.choices == []
    assert last.usage.total_tokens == last.usage.prompt_tokens + last.usage.completion_tokens > 40


def test_a_lark_sql_grammar_after_reasoning(server):
    """This model was not trained to reason, so the prompt opens the reasoning and a budget closes it."""
    request = asking("Write SQL for the names of users older than 30.")
    request["messages"].append({"role": "assistant", "content": "<think>"})
    request["extra_body"] = {"guided_grammar": SQL, "continue_final_message": True, "thinking_token_budget": 12}
    reply = server.client.chat.completions.create(**request)
    message = reply.choices[0].message
    lark.Lark(SQL).parse(message.content)
    assert message.reasoning_content == message.reasoning
    assert len(message.reasoning) > 10
    assert "</think>" not in message.reasoning
    assert 12 < reply.usage.completion_tokens_details.reasoning_tokens < reply.usage.completion_tokens


def test_role_playing_characters_with_seven_required_fields(server):
    short_text = {"type": "string", "maxLength": 12}
    properties = {
        "name": short_text,
        "race": short_text,
        "class": {"enum": ["warrior", "mage", "thief"]},
        "level": {"type": "integer", "minimum": 1, "maximum": 20},
        "strength": {"type": "integer", "minimum": 3, "maximum": 18},
        "weapon": short_text,
        "alive": {"type": "boolean"},
    }
    character = {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}
    schema = {"type": "array", "items": character, "minItems": 2, "maxItems": 2}
    response_format = {"type": "json_schema", "json_schema": {"name": "party", "schema": schema}}
    request = asking("Create two characters for a role-playing game, in JSON.", response_format=response_format)
    party = json.loads(server.client.chat.completions.create(**request).choices[0].message.content)
    jsonschema.validate(party, schema)


def test_32_concurrent_requests_with_different_constraints(server):
    def ask(number):
        schema = {"properties": {f"k{number}": {"const": str(number)}}, "required": [f"k{number}"], "type": "object"}
        fields, pattern = [
            ({"guided_json": schema | {"additionalProperties": False}}, rf'\{{\s*"k{number}"\s*:\s*"{number}"\s*\}}'),
            ({"guided_regex": rf"{number}-[a-z]{{3}}"}, rf"{number}-[a-z]{{3}}"),
            ({"guided_choice": [f"red {number}", f"blue {number}"]}, f"(red|blue) {number}"),
            ({"guided_grammar": f'root ::= "({number}" [ab] ")"'}, rf"\({number}[ab]\)"),
        ][number % 4]
        request = asking("Say something.", extra_body=fields, reasoning_effort="none")
        choice = server.client.chat.completions.create(**request).choices[0]
        assert re.fullmatch(pattern, choice.message.content)
        return choice.finish_reason

    with ThreadPoolExecutor(33) as pool:
        free = pool.submit(server.client.chat.completions.create, **asking("Say something.", max_tokens=5))
        assert list(pool.map(ask, range(32))) == ["stop"] * 32
    assert free.result().usage.completion_tokens == 5
    assert server.metric("cached_prompt_tokens_total") > 0


def test_parse_and_the_stream_helper_agree(server):
    request = asking("What is the capital of France? Answer in JSON.", response_format=Capital)
    parsed = server.client.chat.completions.parse(**request).choices[0].message.parsed
    with server.client.chat.completions.stream(**request) as stream:
        finished = [event.parsed for event in stream if event.type == "content.done"]
    assert finished == [parsed] == [Capital(country="France", capital="Paris")]


def test_a_model_whose_template_knows_no_tools_calls_one_and_reads_its_result(server):
    request = asking("What is the weather in Paris?", tools=[openai.pydantic_function_tool(GetWeather)])
    with server.client.chat.completions.stream(**request, tool_choice="required", parallel_tool_calls=False) as stream:
        deltas = [event.arguments_delta for event in stream if event.type == "tool_calls.function.arguments.delta"]
        choice = stream.get_final_completion().choices[0]
    (call,) = choice.message.tool_calls
    assert (choice.finish_reason, choice.message.content) == ("tool_calls", None)
    assert call.function.parsed_arguments == GetWeather(city="Paris")
    assert "".join(deltas) == call.function.arguments
    request["messages"] += [choice.message, {"role": "tool", "tool_call_id": call.id, "content": "It is raining."}]
    options = {
        "tool_choice": "none",
        "reasoning_effort": "none",
        "extra_body": {"guided_choice": ["It is sunny.", "It is raining."]},
    }
    assert server.client.chat.completions.create(**request, **options).choices[0].message.content == "It is raining."


def test_responses_parse_and_stream(server):
    request = {
        "model": MODEL,
        "input": "What is the capital of France? Answer in JSON.",
        "temperature": 0,
        "max_output_tokens": 99,
    }
    parsed = server.client.responses.parse(**request, text_format=Capital).output_parsed
    with server.client.responses.stream(**request, text_format=Capital) as stream:
        text = "".join(event.delta for event in stream if event.type == "response.output_text.delta")
        final = stream.get_final_response()
    assert final.output_parsed == parsed == Capital(country="France", capital="Paris")
    assert final.output_text == text


def test_responses_call_a_function_and_take_its_output(server):
    history = [{"role": "user", "content": "What is the weather in Paris?"}]
    request = {
        "model": MODEL,
        "temperature": 0,
        "max_output_tokens": 99,
        "tools": [openai.pydantic_function_tool(GetWeather)],
    }
    named = {"type": "function", "name": "GetWeather"}
    with server.client.responses.stream(**request, input=history, tool_choice=named) as stream:
        (call,) = stream.get_final_response().output
    assert call.parsed_arguments == GetWeather(city="Paris")
    history += [call, {"type": "function_call_output", "call_id": call.call_id, "output": "It is raining."}]
    options = {
        "tool_choice": "none",
        "reasoning": {"effort": "none"},
        "extra_body": {"guided_choice": ["It is sunny.", "It is raining."]},
    }
    assert server.client.responses.parse(**request, input=history, **options).output_text == "It is raining."
