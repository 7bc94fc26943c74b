// Typed JSON as a tree that remembers its source. JSON.parse would forget places, move keys that are integers to the
// front, and round long numbers.

const TOKEN = /"(?:[^"\\]|\\.)*"|[[\]{}]|[^\s[\]{}",:]+/g;

/** A node has `start` and `end`, and either its `source` or a Map of `children`. Null if the text is not JSON. */
export function readJson(text) {
  try {
    JSON.parse(text.replace(/^\ufeff/, ""));
  } catch {
    return null;
  }
  const top = { children: new Map(), isArray: true };
  const open = [top];
  let key = null;
  for (const { 0: source, index: start } of text.matchAll(TOKEN)) {
    const parent = open.at(-1);
    if (source === "}" || source === "]") {
      open.pop().end = start + 1;
    } else if (!parent.isArray && key === null) {
      key = { name: JSON.parse(source), start };
    } else {
      const node = { start, end: start + source.length, keyStart: key?.start ?? start };
      parent.children.set(key?.name ?? String(parent.children.size), node);
      key = null;
      if (source === "{" || source === "[") {
        open.push(Object.assign(node, { children: new Map(), isArray: source === "[" }));
      } else {
        node.source = source;
      }
    }
  }
  return top.children.get("0");
}

export const treeOf = (value) => readJson(JSON.stringify(value));
