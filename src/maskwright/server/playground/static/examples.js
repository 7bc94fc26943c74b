// `values` fill the form. Each example's `text` is a near miss, to show what a check says.

export const EXAMPLES = [
  {
    title: "Landmark",
    label: "JSON Schema",
    values: {
      kind: "json",
      prompt: "The Eiffel Tower is 330 metres tall and opened in 1889. Describe it as JSON.",
      constraint: `{
  "type": "object",
  "properties": {
    "name": {"type": "string", "maxLength": 40},
    "height": {"type": "integer", "minimum": 1},
    "unit": {"enum": ["meters", "feet"]},
    "year": {"type": "integer", "maximum": 2100}
  },
  "required": ["name", "height", "unit", "year"],
  "additionalProperties": false
}`,
      text: '{"name": "Big Ben", "height": 96, "unit": "yards"}',
    },
  },
  {
    title: "Date",
    label: "regex",
    values: {
      kind: "regex",
      prompt: "Apollo 11 landed on the Moon on July 20, 1969. Write that date as YYYY-MM-DD.",
      constraint: String.raw`(19|20)[0-9]{2}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])`,
      text: "1969-20-07",
    },
  },
  {
    title: "Sentiment",
    label: "choice",
    values: {
      kind: "choice",
      prompt: 'Review: "A wonderful film, I loved every minute." What is the sentiment of this review?',
      constraint: "Positive\nNegative\nNeutral",
      text: "Neutered",
    },
  },
  {
    title: "Shopping list",
    label: "GBNF",
    values: {
      kind: "grammar",
      prompt: "List three ingredients of pancakes, with amounts.",
      constraint: String.raw`root   ::= item "\n" item "\n" item
item   ::= "- " amount " " unit " " name
amount ::= [1-9] [0-9]{0,2} | "1/2" | "1/4"
unit   ::= ("cup" | "tablespoon" | "teaspoon") "s"?
name   ::= [a-z-]+ (" " [a-z]+)?`,
      text: "- 2 cups flour\n- 3 large eggs\n- 1 cup milk",
    },
  },
  {
    title: "SQL",
    label: "Lark",
    values: {
      kind: "grammar",
      prompt: "Write an SQL query that selects the name and email of users with age over 30.",
      constraint: String.raw`start: "SELECT " columns " FROM " table where ";"
columns: column (", " column)~0..2
where: " WHERE " column " " COMPARISON " " NUMBER
column: "name" | "email" | "age"
table: "users" | "orders"
COMPARISON: "=" | "<" | ">"
NUMBER: /[0-9]{1,3}/`,
      text: "SELECT name, password FROM users WHERE age > 30;",
    },
  },
  {
    title: "Tool call",
    label: "structural tag",
    values: {
      kind: "tag",
      prompt: 'Call get_weather for the city "Oslo", in celsius.',
      constraint: `{
  "type": "structural_tag",
  "format": {
    "type": "tag",
    "begin": "<function=get_weather>",
    "content": {
      "type": "json_schema",
      "json_schema": {
        "type": "object",
        "properties": {
          "city": {"type": "string", "maxLength": 30},
          "unit": {"enum": ["celsius", "fahrenheit"]}
        },
        "required": ["city", "unit"]
      }
    },
    "end": "</function>"
  }
}`,
      text: '<function=get_weather>{"city": "Oslo"}</function>',
    },
  },
  {
    title: "Out of tokens",
    label: "budget",
    values: {
      kind: "json",
      prompt: "Name all the planets of the solar system, as a JSON list.",
      constraint: `{
  "type": "object",
  "properties": {
    "planets": {
      "type": "array",
      "items": {"type": "string"}
    }
  },
  "required": ["planets"],
  "additionalProperties": false
}`,
      text: '{"planets": ["Mercury", "Venus", "Earth"',
      maxTokens: 24,
      closes: true,
    },
  },
  {
    title: "No letter e",
    label: "regex",
    values: {
      kind: "regex",
      prompt: "What is rain?",
      constraint: String.raw`[A-DF-Z][a-df-z]*( [a-df-z]+){4,8}\.`,
      text: "Rain is a fall of water from clouds.",
    },
  },
];
