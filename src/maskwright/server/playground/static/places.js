// From a place that the server names to a range of the typed text. The server counts code points, and a textarea
// counts UTF-16 units.

import { readJson } from "./json.js";

const LINE_AND_COLUMN = /^(?:(#.*), )?line (\d+), column (\d+)$/s;

/** The character that follows `offset` code points after `start`. At the end of the text the range is empty. */
export function characterAt(text, offset, start = 0) {
  const after = (index) => Math.min(index + (text.codePointAt(index) > 0xffff ? 2 : 1), text.length);
  for (let count = 0; count < offset; count++) start = after(start);
  return [start, after(start)];
}

/** A line and a column of a pattern or a grammar. */
export function placeInText(text, place) {
  const [, pointer, line, column] = LINE_AND_COLUMN.exec(place) ?? [];
  return line && !pointer ? wordAt(text, line, column) : null;
}

/** A JSON pointer, a line and a column, or a pointer to a string with a line and a column inside it. */
export function placeInJson(text, place) {
  const root = readJson(text);
  if (!root || !place.startsWith("#")) {
    const skipped = text.startsWith("\ufeff") ? 1 : 0;
    return placeInText(text.slice(skipped), place)?.map((index) => index + skipped) ?? null;
  }
  let { node, isExact } = follow(root, place);
  const [, pointer, line, column] = LINE_AND_COLUMN.exec(place) ?? [];
  if (!isExact && pointer) {
    ({ node, isExact } = follow(root, pointer));
    if (isExact && node.source?.startsWith('"')) {
      const units = node.source.slice(1, -1).match(/\\u.{4}|\\.|./gs) ?? [];
      const inSource = (index) => node.start + 1 + units.slice(0, index).join("").length;
      return wordAt(JSON.parse(node.source), line, column).map(inSource);
    }
  }
  return [node.keyStart, node.end];
}

/** "#/2" is the third line that is not blank. */
export function placeInLines(text, place) {
  const line = optionLines(text)[place.slice("#/".length)];
  return line ? [line.index, line.index + line[0].length] : null;
}

export const optionLines = (text) => [...text.matchAll(/[^\n]+/g)].filter((line) => line[0].trim());

/** The deepest node on the pointer's way. */
function follow(node, pointer) {
  for (const step of pointer.split("/").slice(1)) {
    const child = node.children?.get(step.replaceAll("~1", "/").replaceAll("~0", "~"));
    if (!child) return { node, isExact: false };
    node = child;
  }
  return { node, isExact: true };
}

/** The name that starts at a line and a column, or else the one character there. */
function wordAt(text, line, column) {
  const lineStart = text.split("\n", line - 1).reduce((sum, each) => sum + each.length + 1, 0);
  const [start, end] = characterAt(text, column - 1, Math.min(lineStart, text.length));
  return [start, Math.max(end, start + /^(?:[A-Za-z_][\w-]*)?/.exec(text.slice(start))[0].length)];
}
