"""The playground in Chromium, on servers of this process."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from maskwright.runtime.llm import LLM
from maskwright.server.app import create_app
from maskwright.server.settings import ServerSettings

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH")

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PATIENCE_MS = 120_000
KEY = "sesame-key"
AWKWARD = 'it\'s "$(echo x)" `echo y` $HOME !! \\n \\\nEND\n\'\'\' """ \t\x1b[0m \x9b \u202e 🦜 </script>'


@contextmanager
def serving(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def address(tiny_llm):
    with serving(create_app(tiny_llm, ServerSettings())) as address:
        yield address


@pytest.fixture(scope="module")
def locked_address(tiny_llm):
    with serving(create_app(tiny_llm, ServerSettings(api_key=KEY))) as address:
        yield address


@pytest.fixture(scope="module")
def context():
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=[*OFFLINE, "--disable-gpu"])
        context = browser.new_context(permissions=["clipboard-read"], viewport={"width": 1360, "height": 900})
        context.set_default_timeout(PATIENCE_MS)
        yield context


@pytest.fixture
def tab(context):
    """Fails a test whose page throws, breaks its own security policy or asks another host."""
    tab, complaints, addresses = context.new_page(), [], []
    tab.on("pageerror", lambda error: complaints.append(str(error)))
    tab.on("console", lambda message: complaints.append(message.text))
    tab.on("request", lambda request: addresses.append(request.url))
    yield tab
    assert [each for each in complaints if not re.search("responded with a status of 40[01]", each)] == []
    assert [each for each in addresses if not each.startswith(tab.url)] == []
    tab.close()


@pytest.fixture
def page(tab, address):
    tab.goto(address)
    expect(tab.locator("#model")).not_to_be_empty()
    return tab


def constrain(page, kind, text=None):
    page.select_option("#kind", kind)
    if text is not None:
        page.fill("#constraint", text)


def verdict(page, editor):
    """The status line, and the text with its mark in «guillemets»."""
    status = page.locator(f"#{editor}-status")
    expect(status).not_to_have_attribute("aria-busy", "true")
    read = "pre => [...pre.childNodes].map(n => n.nodeName == 'MARK' ? `«${n.textContent}»` : n.textContent).join('')"
    return status.inner_text(), page.locator(f"pre:has(+ #{editor})").evaluate(read).removesuffix("\n")


def outcome(page):
    expect(page.locator("#generate")).to_have_text("Generate")
    return page.inner_text("#output-status")


def generate(page):
    page.click("#generate")
    return outcome(page)


def copied(page, button):
    page.click(button)
    expect(page.locator(button)).to_have_text("Copied")
    return page.evaluate("navigator.clipboard.readText()")


def test_errors_are_marked_in_place(page):
    tag = '{"format": {"type": "sequence", "elements": [{"type": "const_string", "value": "🦜"}, %s]}}'
    for kind, marked in [
        ("json", '{"title": "🦜🦜",\n "const": "🦜" «"»type": "string"}'),
        ("json", '\ufeff{"const": «nope»}'),
        ("json", '{"title": "🦜", "properties": {"type": {}, "a/b~\\u00e9": {«"type": "strin"»}}}'),
        ("json", '{"anyOf": [{"type": "null"}, {"minLength": 1, «"minLength": -1»}]}'),
        ("json", '{"properties": {"2": {}, "1": {«"pattern": "("»}}}'),
        ("regex", "🦜🦜a«)»"),
        ("grammar", '# 🦜\nroot ::= "🦜" «missing-rule»'),
        ("grammar", 'start: "🦜" WORD\nWORD: /🦜a«)»/'),
        ("tag", tag % '{«"type": "unheard_of"»}'),
        ("tag", tag % '{"type": "json_schema", "json_schema": {"items": {«"type": 5»}}}'),
        ("tag", tag % '{"type": "regex", "pattern": "\\\\d\\ud83e\\udd9c🦜«)»"}'),
        ("tag", tag % '{"type": "grammar", "grammar": "root ::= \\"a\\" b\\nb ::= \\"🦜\\" «gone»"}'),
    ]:
        constrain(page, kind, re.sub("[«»]", "", marked))
        message, shown = verdict(page, "constraint")
        assert shown == marked, message
        assert "^" not in message
    page.locator("#constraint-status").get_by_role("button").click()
    assert page.evaluate("getSelection().toString()") == "gone"
    constrain(page, "choice", "\n \n")
    assert "1 to 1,000,000 options" in verdict(page, "constraint")[0]
    page.locator("#constraint").evaluate("input => input.value = 'a\\n\\nb\\ud800'")
    page.type("#constraint", "c")
    assert "surrogate" in verdict(page, "constraint")[0]
    assert re.fullmatch("a\n\n«b.c»", verdict(page, "constraint")[1])
    constrain(page, "choice", "a\nb")
    assert verdict(page, "constraint") == ("The constraint compiles.", "a\nb")


def test_a_pasted_text_is_marked_where_it_is_rejected(page):
    constrain(page, "regex", "(🦜+\n)+`end")
    for marked, message in [
        ("🦜\n🦜🦜«😀»x", "Rejected at line 2, column 3: 😀 is not allowed here. Expected a line break or 🦜."),
        ("🦜\n«»", "Rejected at line 2, column 1: the text stops too early. Expected `end or 🦜."),
        ("🦜\n`end", "Accepted"),
    ]:
        page.fill("#text", re.sub("[«»]", "", marked))
        said, shown = verdict(page, "text")
        assert (said[: len(message)], shown) == (message, marked)
    constrain(page, "object")
    page.fill("#text", " {}")
    assert "only its key order or its whitespace" in verdict(page, "text")[0]


def test_the_models_text_is_only_text(page):
    text = "<img src=x onerror=alert(1)><b>&amp;\u202e🦜語"
    constrain(page, "choice", text)
    assert generate(page).startswith("Complete.")
    assert page.locator("main img, #tokens b, #inspector b").count() == 0
    whole = page.locator("#tokens span:not(.token, .partial, .end)").all_text_contents()
    assert "".join(whole) == text.replace("\u202e", "\\u{202e}")
    assert any(each.startswith("\\xf0") for each in page.locator("#tokens .partial").all_text_contents())
    assert copied(page, "#copy-output") == text


def test_it_works_by_keyboard(page):
    constrain(page, "regex", "[^!]*!")
    page.locator("#constraint").press("Tab")
    page.keyboard.type(" Go on.")
    for keys in ("0", "", "6"):
        page.keyboard.press("Tab")
        page.keyboard.type(keys)
    for key in ("Tab", "Space", "Tab", "Enter"):
        page.keyboard.press(key)
    assert outcome(page).startswith("Complete, within the budget. 6 tokens")
    page.keyboard.press("Tab")
    expect(page.get_by_role("listbox")).to_be_focused()
    for key, title in [
        ("Home", "own choice token 1"),
        ("ArrowRight", "own choice token 2"),
        ("ArrowDown", "Closed by the budget token 5"),
        ("End", "Steered by the mask token 6"),
        ("ArrowUp", "token 5"),
    ]:
        page.keyboard.press(key)
        assert title in page.inner_text("#token-title")
    assert page.get_attribute("#tokens [aria-selected=true]", "id") == page.get_attribute(
        "#tokens", "aria-activedescendant"
    )
    assert "over budget" in page.inner_text("#candidates tr")
    page.keyboard.press("End")
    assert page.inner_text("#allowed-count") == "1 of 49,192"


def test_tokens_arrive_while_the_model_runs_and_escape_stops_it(page):
    constrain(page, "regex", "[0-9]{3900}")
    page.fill("[name=maxTokens]", "4000")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#tokens .token").first).to_be_attached()
    page.keyboard.press("Escape")
    assert outcome(page) == "Stopped."
    assert page.locator("#tokens .token").count() < 3900
    page.fill("[name=maxTokens]", "3")
    assert generate(page).startswith("Cut off by the token limit. 3 tokens")
    page.check("[name=closes]")
    assert "but the budget is 3" in generate(page)


def test_kinds_differ_by_more_than_colour_and_fit_a_phone(page):
    edges = """span => ['borderTop', 'borderBottom']
        .map(side => getComputedStyle(span)[side])
        .map(border => border.endsWith('rgba(0, 0, 0, 0)') ? 'none' : border.split(' rgb')[0]).join()"""
    assert len({each.evaluate(edges) for each in page.locator("#guide .token span").all()}) == 4
    generate(page)
    backgrounds = set()
    for scheme, width in (("light", 320), ("dark", 800)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def unlock(tab, address):
    tab.goto(address)
    expect(tab.locator("#key")).to_be_focused()
    tab.fill("#key", "wrong é🦜")
    tab.keyboard.press("Enter")
    expect(tab.locator("#key-status")).to_contain_text("did not accept")
    tab.fill("#key", KEY)
    tab.keyboard.press("Enter")
    expect(tab.locator("#key-form")).to_be_hidden()


def test_the_key_and_the_form_outlive_a_reload(tab, locked_address):
    unlock(tab, locked_address)
    constrain(tab, "choice", "kept")
    tab.reload()
    expect(tab.locator("#model")).not_to_be_empty()
    assert generate(tab).startswith("Complete.")
    assert copied(tab, "#copy-output") == "kept"
    assert KEY not in tab.content() + tab.url


@pytest.mark.parametrize("is_locked", [False, True])
def test_the_copied_code_sends_the_same_request(tab, address, locked_address, tiny_llm, monkeypatch, is_locked):
    requests, prepare = [], tiny_llm.prepare
    monkeypatch.setattr(tiny_llm, "prepare", lambda *given: requests.append(given) or prepare(*given))
    if is_locked:
        unlock(tab, locked_address)
        # JSON.parse would reorder these keys and round this number.
        constant = f'{{"b": [true, null, 12345678901234567891], "1": {json.dumps(AWKWARD[:25])}}}'
        constrain(tab, "json", f'{{"const": {constant}}}')
    else:
        tab.goto(address)
        constrain(tab, "choice", AWKWARD[:25] + "\nEND")
    tab.fill("#prompt", AWKWARD)
    tab.fill("[name=temperature]", "0.7")
    tab.fill("[name=seed]", "5")
    tab.fill("[name=maxTokens]", "300")
    assert generate(tab).startswith("Complete.")
    text = copied(tab, "#copy-output")
    environment = os.environ | {"MASKWRIGHT_API_KEY": KEY, "no_proxy": "127.0.0.1", "PYTHONUTF8": "1"}
    printed = []
    for language, interpreter in (("curl", "sh"), ("Python", sys.executable)):
        tab.get_by_label(language).check()
        code = copied(tab, "#copy-code")
        assert KEY not in code
        assert code.replace("\n", "").isprintable()
        run = subprocess.run([interpreter], input=code.encode(), env=environment, capture_output=True, check=True)
        printed.append(run.stdout.decode())
    assert [json.loads(printed[0])["choices"][0]["message"]["content"], printed[1]] == [text, text + "\n"]
    sent = [(prompt, vars(params) | {"trace": False}) for prompt, params in requests]
    assert sent == [sent[0]] * 3
    assert AWKWARD in sent[0][0]["prompt"]


def test_every_example_works_with_the_default_model(tab):
    with LLM(max_model_len=512, dtype="float32") as llm, serving(create_app(llm, ServerSettings())) as address:
        tab.goto(address)
        expect(tab.locator("#model")).not_to_be_empty()
        texts, seen = {}, set()
        for button in tab.locator("#examples button").all():
            button.click()
            assert outcome(tab).startswith("Complete")
            assert verdict(tab, "text")[0].startswith("Rejected")
            texts[button.inner_text()] = copied(tab, "#copy-output")
            seen |= {kind for kind in ("own", "mask", "drafted", "budget") if tab.locator(f"#tokens .{kind}").count()}
    assert len(seen) == 4
    assert json.loads(texts["Landmark JSON Schema"])["height"] == 330
    assert texts["Date regex"] == "1969-07-20"
    assert texts["Sentiment choice"] == "Positive"
    assert "cup" in texts["Shopping list GBNF"]
    assert texts["SQL Lark"] == "SELECT name, email FROM users WHERE age > 30;"
    assert '"Oslo"' in texts["Tool call structural tag"]
