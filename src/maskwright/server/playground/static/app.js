// Wires the form to the server and to the views.

import { Api } from "./api.js";
import { Editor, byId, element, makeCopyButton, setStatus } from "./dom.js";
import { EXAMPLES } from "./examples.js";
import { KINDS, constraintFields } from "./kinds.js";
import { characterAt } from "./places.js";
import { snippet } from "./snippets.js";
import { TokenView } from "./tokens.js";

const TYPING_PAUSE_MS = 300;
const DEFAULTS = { constraint: "", text: "", temperature: 0, seed: "", maxTokens: 100, closes: false };

const form = byId("request");
const inputs = form.elements;
const constraintEditor = new Editor(inputs.constraint);
const textEditor = new Editor(inputs.text);
const outputStatus = byId("output-status");
const tokens = new TokenView();
const api = new Api(askForKey);
const typedByKind = {};
let kindName;
let model;
let checking = null;
let generating = null;

const counted = (count, one, many) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

function requestBody() {
  return {
    model,
    messages: [{ role: "user", content: inputs.prompt.value }],
    temperature: Number(inputs.temperature.value),
    seed: inputs.seed.value ? Number(inputs.seed.value) : undefined,
    max_tokens: Number(inputs.maxTokens.value),
    finish_within_budget: inputs.closes.checked,
    ...constraintFields(KINDS[kindName], inputs.constraint.value),
  };
}

function fill(values) {
  for (const [name, value] of Object.entries({ ...DEFAULTS, ...values })) {
    inputs[name][name === "closes" ? "checked" : "value"] = value;
  }
  showKind();
  showRequest();
  checkSoon(0);
}

function showKind() {
  kindName = inputs.kind.value;
  inputs.constraint.placeholder = KINDS[kindName].hint;
  inputs.constraint.disabled = Boolean(KINDS[kindName].isFixed);
}

/** Also keeps the form for a reload. */
function showRequest() {
  const kind = KINDS[kindName];
  const address = new URL("v1", location).href;
  const options = { jsonField: kind.isJson && kind.field, address, needsKey: Boolean(api.key) };
  byId("code").textContent = snippet(inputs.language.value, requestBody(), options);
  for (const [index, button] of [...byId("examples").children].entries()) {
    const { kind: name, constraint = "", prompt } = EXAMPLES[index].values;
    const isShown = name === kindName && constraint === inputs.constraint.value && prompt === inputs.prompt.value;
    button.setAttribute("aria-current", isShown);
  }
  const values = { ...Object.fromEntries(new FormData(form)), closes: inputs.closes.checked };
  remember("form", JSON.stringify(values));
}

// A browser may deny storage, or find it full. The page works without it.
function remember(name, value) {
  try {
    sessionStorage.setItem(name, value);
  } catch {}
}

function recall(name) {
  try {
    return sessionStorage.getItem(name);
  } catch {
    return null;
  }
}

function checkSoon(delay) {
  checking?.abort();
  const { signal } = (checking = new AbortController());
  constraintEditor.refresh();
  textEditor.refresh();
  setTimeout(() => signal.aborted || check(signal), delay);
}

async function check(signal) {
  const kind = KINDS[kindName];
  const text = inputs.text.value;
  const source = inputs.constraint.value;
  if (!kind.field || !(source || kind.isFixed)) {
    constraintEditor.report("", []);
    textEditor.report("", [text && "There is no constraint to check it against."]);
    return;
  }
  try {
    const { rejection } = await api.check({ ...constraintFields(kind, source), text: text || null }, signal);
    constraintEditor.report("good", ["The constraint compiles."]);
    if (rejection) textEditor.report("bad", describeRejection(rejection), characterAt(text, rejection.offset));
    else textEditor.report(text && "good", [text && "Accepted: the model could have written this."]);
  } catch (error) {
    if (signal.aborted) return;
    const { param, place } = error.details ?? {};
    const range = place ? kind.locate?.(source, place) : null;
    if (param === "text") {
      constraintEditor.report("", []);
      textEditor.report("bad", [error.message]);
    } else {
      constraintEditor.report("bad", [error.summary ?? error.message], range);
      textEditor.report("", [text && "Not checked."]);
    }
  }
}

function describeRejection({ place, cause, expected, is_only_layout: isOnlyLayout }) {
  // The server puts literal text in backticks. It may be a backtick itself.
  const words = (text) => text.split(/`(.+?)`(?= |$)/s).map((part, at) => (at % 2 ? element("code", "", part) : part));
  const separator = (at) => (at === 0 ? "" : at === expected.length - 1 ? " or " : ", ");
  const choices = expected.flatMap((each, at) => [separator(at), ...words(each)]);
  const note = " The value satisfies the schema: only its key order or its whitespace cannot be generated.";
  return [`Rejected at ${place}: `, ...words(cause), ". Expected ", ...choices, ".", isOnlyLayout ? note : ""];
}

async function generate() {
  generating?.abort();
  const run = (generating = new AbortController());
  const body = requestBody();
  const started = performance.now();
  let passes = 0;
  let finishReason;
  let verdict;
  tokens.clear();
  showProgress();
  setStatus(outputStatus, "", "Generating…");
  try {
    for await (const choice of api.generate(body, run.signal)) {
      if (run.signal.aborted) break;
      if (choice.trace) tokens.add(choice.trace);
      passes += choice.forward_passes ?? 0;
      finishReason ??= choice.finish_reason;
    }
    const [tone, ending] = describeEnding(finishReason);
    const seconds = ((performance.now() - started) / 1000).toFixed(1);
    const length = counted(tokens.steps.length, "token", "tokens");
    verdict = [tone, `${ending} ${length} in ${counted(passes, "forward pass", "forward passes")}, ${seconds} s.`];
  } catch (error) {
    verdict = ["bad", error.summary ?? error.message];
  }
  if (generating !== run) return;
  generating = null;
  showProgress();
  setStatus(outputStatus, ...(run.signal.aborted ? ["", "Stopped."] : verdict));
  tokens.selectFirstSteered();
}

function describeEnding(finishReason) {
  if (finishReason === "stop") return ["good", "Complete."];
  if (tokens.steps.at(-1)?.chosen.is_end) return ["good", "Complete, within the budget."];
  return ["bad", "Cut off by the token limit."];
}

function showProgress() {
  byId("generate").textContent = generating ? "Stop" : "Generate";
  byId("tokens").setAttribute("aria-busy", Boolean(generating));
  byId("copy-output").hidden = Boolean(generating) || !tokens.steps.length;
}

function askForKey() {
  const wasHidden = byId("key-form").hidden;
  byId("key-form").hidden = false;
  if (wasHidden) byId("key").focus();
  const hint = "It stays in this tab, and out of the code that you copy.";
  setStatus(byId("key-status"), api.key && "bad", api.key ? "The server did not accept that key." : hint);
}

async function connect() {
  try {
    model = await api.modelName();
  } catch {
    return false; // the check that follows tells why
  } finally {
    showRequest();
    checkSoon(0);
  }
  byId("model").textContent = model;
  return true;
}

byId("key-form").addEventListener("submit", async (event) => {
  event.preventDefault();
  api.key = byId("key").value.trim();
  if (await connect()) {
    remember("key", api.key);
    event.target.reset();
    event.target.hidden = true;
    byId("generate").focus();
  }
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  generate();
  byId("result").scrollIntoView({ block: "nearest" });
});

byId("generate").addEventListener("click", (event) => {
  if (!generating) return;
  event.preventDefault();
  generating.abort();
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") generating?.abort();
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    form.requestSubmit();
  }
});

document.querySelector("main").addEventListener("input", ({ target }) => {
  if (target === inputs.kind) {
    typedByKind[kindName] = inputs.constraint.value;
    inputs.constraint.value = typedByKind[target.value] ?? "";
    showKind();
  }
  if ([inputs.kind, inputs.constraint, inputs.text].includes(target)) checkSoon(TYPING_PAUSE_MS);
  showRequest();
});

for (const [value, { name }] of Object.entries(KINDS)) inputs.kind.add(new Option(name, value));
for (const { title, label, values } of EXAMPLES) {
  const button = element("button", "", title, " ", element("small", "", label));
  button.addEventListener("click", () => {
    fill(values);
    form.requestSubmit();
  });
  byId("examples").append(button);
}
makeCopyButton(byId("copy-code"), () => byId("code").textContent);
makeCopyButton(byId("copy-output"), () => tokens.text);

api.key = recall("key") ?? "";
fill(JSON.parse(recall("form")) ?? EXAMPLES[0].values);
connect();
