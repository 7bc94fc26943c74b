"""Call a tool through the `openai` client. Start `maskwright serve` first."""

import json

from openai import OpenAI


def get_weather(city: str, unit: str) -> str:
    return f"It is {21 if unit == 'celsius' else 70} degrees {unit} in {city}."


PARAMETERS = {
    "type": "object",
    "properties": {"city": {"type": "string", "maxLength": 40}, "unit": {"enum": ["celsius", "fahrenheit"]}},
    "required": ["city", "unit"],
}

client = OpenAI(base_url="http://127.0.0.1:8000/v1", api_key="unused")
reply = client.chat.completions.create(
    model=client.models.list().data[0].id,
    messages=[{"role": "user", "content": "What is the weather in Oslo, in celsius?"}],
    tools=[{"type": "function", "function": {"name": "get_weather", "parameters": PARAMETERS}}],
    tool_choice="required",
    parallel_tool_calls=False,
    temperature=0,
)
(call,) = reply.choices[0].message.tool_calls
print(get_weather(**json.loads(call.function.arguments)))  # the arguments always fit the schema
