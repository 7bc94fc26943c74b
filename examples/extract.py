"""Turn a batch of sentences into Pydantic objects. Every answer validates, so there is nothing to retry."""

from typing import Literal

from pydantic import BaseModel, Field

import maskwright as mw


class Order(BaseModel):
    drink: Literal["coffee", "tea", "juice"]
    cups: int = Field(ge=1, le=20)


SENTENCES = ["I would like 2 cups of tea.", "Bring us 5 cups of coffee, please.", "Just 1 juice for me."]

llm = mw.LLM(model="HuggingFaceTB/SmolLM2-135M-Instruct")
params = mw.SamplingParams(temperature=0, guided_decoding=mw.JsonSchema(Order))
# The model does not see the schema, so the prompt says what is wanted.
chats = [[{"role": "user", "content": f"{text}\nWrite the drink and the cups as JSON."}] for text in SENTENCES]

for text, result in zip(SENTENCES, llm.chat(chats, params), strict=True):
    print(f"{text:36}{Order.model_validate_json(result.outputs[0].text)!r}")
