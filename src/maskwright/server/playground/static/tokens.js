// The output, token by token, and the explanation of the selected one.

import { byId, element } from "./dom.js";

const NAMES = { own: "The model’s own choice", mask: "Steered by the mask", budget: "Closed by the budget" };
const OBSTACLES = { mask: "The constraint forbids that", budget: "The budget leaves no room for that" };
const GLYPHS = { "\n": "↵", "\t": "⇥" };
const UNSEEN = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

const causeOf = (step) => step.steered_by ?? "own";
const number = (value) => value.toLocaleString("en");
const visible = (text) => text.replace(UNSEEN, (each) => GLYPHS[each] ?? `\\u{${each.codePointAt(0).toString(16)}}`);
const nameOf = (token) => (token.is_end ? "end" : visible(token.spelling).replaceAll(" ", "␣") || `#${token.id}`);
const chip = (token) => element("code", token.is_end ? "end" : "", nameOf(token));

function percent(share) {
  if (share < 0.0001) return "<0.01%";
  if (share > 0.999 && share < 1) return ">99.9%";
  return `${(100 * share).toFixed(share < 0.01 ? 2 : share === 1 ? 0 : 1)}%`;
}

export class TokenView {
  steps = [];
  #selected = -1;
  #list = byId("tokens");

  constructor() {
    this.#list.addEventListener("click", (event) => {
      const token = event.target.closest(".token");
      if (token) this.#select([...this.#list.children].indexOf(token));
    });
    this.#list.addEventListener("keydown", (event) => this.#move(event));
    this.#list.addEventListener("focus", () => this.selectFirstSteered());
  }

  get text() {
    return this.steps.map((step) => (step.chosen.is_end ? "" : step.text)).join("");
  }

  clear() {
    this.steps = [];
    this.#selected = -1;
    this.#list.replaceChildren();
    this.#list.removeAttribute("aria-activedescendant");
    this.#list.removeAttribute("tabindex");
    byId("inspector").hidden = true;
    for (const count of byId("legend").querySelectorAll("b")) count.textContent = "";
  }

  add(steps) {
    const list = this.#list;
    const isAtBottom = list.scrollHeight - list.scrollTop - list.clientHeight < 8;
    for (const step of steps) list.append(tokenElement(step, this.steps.push(step) - 1));
    if (isAtBottom && this.#selected < 0) list.scrollTop = list.scrollHeight;
    list.tabIndex = 0;
    for (const count of byId("legend").querySelectorAll("b")) {
      count.textContent = list.getElementsByClassName(count.dataset.count).length;
    }
  }

  /** Unless a token is selected already. */
  selectFirstSteered() {
    if (this.#selected < 0) this.#select(Math.max(this.steps.findIndex((step) => step.steered_by), 0));
  }

  #move(event) {
    const at = this.#selected;
    const target = {
      ArrowLeft: () => at - 1,
      ArrowRight: () => at + 1,
      ArrowUp: () => this.steps.findLastIndex((step, index) => index < at && step.steered_by),
      ArrowDown: () => this.steps.findIndex((step, index) => index > at && step.steered_by),
      Home: () => 0,
      End: () => this.steps.length - 1,
    }[event.key];
    if (!target || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    this.#select(target());
  }

  #select(index) {
    const list = this.#list;
    const token = list.children[index];
    if (!token) return;
    list.children[this.#selected]?.setAttribute("aria-selected", "false");
    this.#selected = index;
    token.setAttribute("aria-selected", "true");
    list.setAttribute("aria-activedescendant", token.id);
    const [frame, box] = [list, token].map((each) => each.getBoundingClientRect());
    if (box.top < frame.top + 16 || box.bottom > frame.bottom) list.scrollTop += box.top - frame.top - frame.height / 2;
    explain(this.steps[index], index);
  }
}

function tokenElement(step, index) {
  const cause = causeOf(step);
  const token = element("span", `token ${cause}${step.was_drafted ? " drafted" : ""}`);
  // A token that ends inside a character shows its bytes, and the one that completes the character shows that.
  const isPartial = !step.text && !step.chosen.is_end;
  const lines = step.chosen.is_end || isPartial ? [nameOf(step.chosen)] : step.text.split(/(?<=\n)/);
  for (const line of lines) {
    token.append(element("span", step.chosen.is_end ? "end" : isPartial ? "partial" : "", visible(line)));
    if (line.endsWith("\n")) token.append(element("br"));
  }
  if (step.steered_by) {
    const correction = element("ins", "", token.firstChild);
    correction.dataset.wanted = nameOf(step.wanted);
    token.prepend(correction);
  }
  token.id = `token-${index}`;
  token.setAttribute("role", "option");
  token.setAttribute("aria-selected", "false");
  token.setAttribute("aria-label", `${nameOf(step.chosen)}: ${NAMES[cause]}${step.was_drafted ? ", drafted" : ""}`);
  return token;
}

function explain(step, index) {
  byId("inspector").hidden = false;
  byId("token-title").replaceChildren(NAMES[causeOf(step)], element("small", "", ` token ${index + 1}`));
  byId("token-story").replaceChildren(...story(step));
  const whole = element("small", "", ` of ${number(step.vocabulary_size)}`);
  byId("allowed-count").replaceChildren(number(step.allowed_count), whole);
  byId("allowed-probability").textContent = percent(step.allowed_probability);
  byId("candidates").replaceChildren(...step.candidates.map((candidate) => candidateRow(candidate, step)));
}

function story(step) {
  const act = (token) => [
    ...(token.is_end ? ["end the output"] : ["write ", chip(token)]),
    ` (${percent(token.probability)})`,
  ];
  const obstacle = OBSTACLES[step.wanted.forbidden_by] ?? "That is allowed, but the mask changed the draw";
  const pressure = step.steered_by === "budget" ? "To finish in time, it" : "It";
  const verb = step.allowed_count === 1 ? "could only" : "chose to";
  const told = step.steered_by
    ? ["The model wanted to ", ...act(step.wanted), `. ${obstacle}. ${pressure} ${verb} `, ...act(step.chosen), "."]
    : ["The model chose to ", ...act(step.chosen), ", as it would have without a mask."];
  return step.was_drafted ? [...told, " This token was drafted."] : told;
}

function candidateRow(candidate, step) {
  const isChosen = candidate.id === step.chosen.id;
  const refusal = { mask: "✕ forbidden", budget: "✕ over budget" }[candidate.forbidden_by];
  const bar = element("span");
  bar.style.width = `${100 * candidate.probability}%`;
  const spelling = element("th", "", chip(candidate));
  spelling.scope = "row";
  spelling.title = `token id ${candidate.id}`;
  return element(
    "tr",
    isChosen ? "chosen" : candidate.forbidden_by,
    element("td", "rank", number(candidate.rank)),
    spelling,
    element("td", "share", percent(candidate.probability), bar),
    element("td", "verdict", isChosen ? "● written" : (refusal ?? "✓ allowed")),
  );
}
