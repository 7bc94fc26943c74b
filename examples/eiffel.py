"""Ask a small model for the height of the Eiffel tower. The answer is always JSON that obeys the schema."""

from maskwright import LLM, GuidedDecodingParams, SamplingParams

SCHEMA = {
    "type": "object",
    "properties": {
        "landmark": {"type": "string", "maxLength": 40},
        "height": {"type": "number", "exclusiveMinimum": 0},
        "unit": {"enum": ["meters", "feet"]},
    },
    "required": ["landmark", "height", "unit"],
    "additionalProperties": False,
}
QUESTION = "How tall is the Eiffel tower? Answer in JSON, with the landmark, its height and the unit."

llm = LLM(model="HuggingFaceTB/SmolLM2-135M-Instruct", max_model_len=2048)
params = SamplingParams(
    temperature=0,
    max_tokens=200,
    guided_decoding=GuidedDecodingParams(json=SCHEMA, disable_any_whitespace=True),  # all on one line
)
answer = llm.chat([{"role": "user", "content": QUESTION}], params)[0].outputs[0]

print(QUESTION)
print(f"{len(answer.token_ids)} tokens in {answer.forward_passes} forward passes:")
print(answer.text)
