// A request as code. The key is never part of it: the code reads it from the environment.

import { readJson, treeOf } from "./json.js";

const KEY_VARIABLE = "MASKWRIGHT_API_KEY";
const PYTHON_WORDS = { true: "True", false: "False", null: "None" };
const OPENAI_FIELDS = ["model", "messages", "temperature", "seed", "max_tokens", "response_format"];
const WIDTH = 88;

/** `jsonField` names a field that holds JSON text, which reads better as JSON itself. */
export function snippet(language, body, { jsonField, address, needsKey }) {
  const fields = treeOf(body).children;
  const typed = jsonField && readJson(body[jsonField]);
  if (typed) fields.set(jsonField, typed);
  return (language === "curl" ? curl : python)(fields, address, needsKey);
}

function curl(fields, address, needsKey) {
  // The shell expands nothing in this here-document, and no line of JSON can be its end marker.
  return [
    `curl '${`${address}/chat/completions`.replaceAll("'", "'\\''")}' \\`,
    ...(needsKey ? [`  -H "Authorization: Bearer $${KEY_VARIABLE}" \\`] : []),
    "  -H 'Content-Type: application/json' --data-binary @- <<'END'",
    write({ children: fields }, "", "  ", {}),
    "END",
    "",
  ].join("\n");
}

function python(fields, address, needsKey) {
  const named = [...fields].filter(([name]) => OPENAI_FIELDS.includes(name));
  named.push(["extra_body", { children: new Map([...fields].filter(([name]) => !OPENAI_FIELDS.includes(name))) }]);
  const key = needsKey ? `os.environ["${KEY_VARIABLE}"]` : '"unused"';
  return [
    ...(needsKey ? ["import os", ""] : []),
    "from openai import OpenAI",
    "",
    `client = OpenAI(base_url=${quoted(address)}, api_key=${key})`,
    "reply = client.chat.completions.create(",
    ...named.map(([name, node]) => `    ${name}=${write(node, "    ", "    ", PYTHON_WORDS)},`),
    ")",
    "print(reply.choices[0].message.content)",
    "",
  ].join("\n");
}

/** JSON, or a Python literal if `words` respells the constants. What fits on a line stays on one. */
function write(node, margin, indent, words) {
  if (!node.children) {
    return node.source.startsWith('"') ? quoted(JSON.parse(node.source)) : (words[node.source] ?? node.source);
  }
  const [opening, closing] = node.isArray ? "[]" : "{}";
  const inner = margin + indent;
  const items = [...node.children].map(
    ([key, child]) => (node.isArray ? "" : `${quoted(key)}: `) + write(child, inner, indent, words),
  );
  const line = opening + items.join(", ") + closing;
  const fits = !items.length || (margin.length + line.length <= WIDTH - 20 && !line.includes("\n"));
  return fits ? line : `${opening}\n${items.map((item) => inner + item).join(",\n")}\n${margin}${closing}`;
}

/** A string that JSON and Python read alike, without the characters that a terminal obeys or that reorder a line. */
function quoted(text) {
  const escape = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(text).replace(/[\x7f-\x9f\u2028\u2029\ufeff\p{Bidi_Control}]/gu, escape);
}
