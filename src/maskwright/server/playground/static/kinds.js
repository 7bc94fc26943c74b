// The kinds of constraint: the request field of each, and how its places are found in the editor.

import { optionLines, placeInJson, placeInLines, placeInText } from "./places.js";

// JSON goes to the server as it was typed, so that the server's places refer to that text.
export const KINDS = {
  json: { name: "JSON Schema", field: "guided_json", isJson: true, locate: placeInJson, hint: '{"type": "object"}' },
  regex: { name: "Regex", field: "guided_regex", locate: placeInText, hint: "A pattern for the whole output" },
  choice: {
    name: "Choice",
    field: "guided_choice",
    read: (text) => optionLines(text).map((line) => line[0]),
    locate: placeInLines,
    hint: "One option a line",
  },
  grammar: { name: "Grammar (GBNF or Lark)", field: "guided_grammar", locate: placeInText, hint: 'root ::= "a" | "b"' },
  tag: {
    name: "Structural tag",
    field: "structural_tag",
    isJson: true,
    locate: placeInJson,
    hint: '{"format": {"type": "const_string", "value": "Hello"}}',
  },
  object: {
    name: "Any JSON object",
    field: "response_format",
    read: () => ({ type: "json_object" }),
    isFixed: true,
    hint: "Any JSON object is allowed.",
  },
  none: { name: "No constraint", isFixed: true, hint: "The model writes what it likes." },
};

export const constraintFields = (kind, text) => (kind.field ? { [kind.field]: kind.read?.(text) ?? text } : {});
