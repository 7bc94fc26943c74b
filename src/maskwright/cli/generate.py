"""`maskwright generate`: one prompt in, guided text out as it is written."""

import sys
from typing import Annotated

import typer

from maskwright.cli import options
from maskwright.cli.failures import TEXT_REJECTED, fail, reported_errors
from maskwright.runtime.defaults import DEFAULT_MODEL
from maskwright.runtime.sampling_params import SamplingParams


def generate(
    prompt: Annotated[str, typer.Argument(help='The prompt; "-" reads it from standard input.')],
    json: options.JsonOption = None,
    json_object: options.JsonObjectOption = False,
    regex: options.RegexOption = None,
    choice: options.ChoiceOption = None,
    grammar: options.GrammarOption = None,
    structural_tag: options.StructuralTagOption = None,
    model: options.ModelOption = DEFAULT_MODEL,
    backend: options.BackendOption = "native",
    system: Annotated[str | None, typer.Option(help="A system message.")] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Continue the prompt, without the chat template.")] = False,
    max_tokens: Annotated[int | None, typer.Option(help="Default: the rest of the context.")] = None,
    temperature: Annotated[float, typer.Option(help="0 picks the likeliest token.")] = 0.0,
    top_p: Annotated[float, typer.Option(help="Sample from the likeliest tokens up to this mass.")] = 1.0,
    seed: Annotated[int | None, typer.Option(help="Makes sampling repeatable.")] = None,
    stop: Annotated[list[str] | None, typer.Option(metavar="TEXT", help="A stop string; repeat it.")] = None,
    finish_within_budget: options.FinishWithinBudgetOption = False,
    disable_jump_forward: options.DisableJumpForwardOption = False,
    max_model_len: options.MaxModelLenOption = None,
    dtype: options.DtypeOption = "auto",
    device: options.DeviceOption = "auto",
) -> None:
    """Generate text that obeys a constraint, and stream it to standard output."""
    if raw and system is not None:
        fail("--system needs the chat template, which --raw leaves out")
    with reported_errors():
        guided = options.read_constraint(
            json=json,
            json_object=json_object,
            regex=regex,
            choice=choice,
            grammar=grammar,
            structural_tag=structural_tag,
        )
        params = SamplingParams(
            temperature=temperature,
            top_p=top_p,
            seed=seed,
            stop=stop,
            max_tokens=max_tokens,
            guided_decoding=None if guided is None else guided.to_spec(),
            finish_within_budget=finish_within_budget,
        )
        text = options.read_text(prompt) if prompt == "-" else prompt

        from maskwright.runtime.llm import LLM

        with LLM(
            model,
            dtype=dtype,
            device=device,
            max_model_len=max_model_len,
            guided_decoding_backend=backend,
            jump_forward=not disable_jump_forward,
        ) as llm:
            is_chat = system is not None or (not raw and llm.tokenizer.chat_template)
            messages = [{"role": "system", "content": system}] if system is not None else []
            rendered = llm.render_chat([*messages, {"role": "user", "content": text}]) if is_chat else text
            with llm.stream(rendered, params) as stream:
                for piece in stream:
                    print(piece.text, end="", flush=True)
            print()
        output = stream.result().outputs[0]
    if output.finish_reason == "length":
        _report_length(len(output.token_ids), is_guided=guided is not None, is_closed=finish_within_budget)


def _report_length(count: int, *, is_guided: bool, is_closed: bool) -> None:
    if is_guided and not is_closed:
        advice = "raise --max-tokens, or pass --finish-within-budget"
        fail(f"the output was cut off after {count} tokens, before it ended: {advice}", TEXT_REJECTED)
    print(f"note: the token limit ended the output, after {count} tokens", file=sys.stderr)
