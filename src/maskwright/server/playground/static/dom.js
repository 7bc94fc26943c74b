// The only way in which this page makes markup: strings always become text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** `tone` is "good", "bad" or "". */
export function setStatus(line, tone, ...children) {
  line.dataset.tone = tone;
  line.replaceChildren(...children);
}

export function makeCopyButton(button, readText) {
  const label = button.textContent;
  button.setAttribute("aria-live", "polite");
  button.addEventListener("click", () => {
    // navigator.clipboard is missing on plain HTTP, which is how a server on another machine is usually reached.
    const fill = (event) => {
      event.clipboardData.setData("text/plain", readText());
      event.preventDefault();
    };
    document.addEventListener("copy", fill);
    button.textContent = document.execCommand("copy") ? "Copied" : "The browser refused";
    document.removeEventListener("copy", fill);
    setTimeout(() => (button.textContent = label), 1500);
  });
}

/** A textarea, over a copy of its text that can hold a mark, and a status line. */
export class Editor {
  constructor(input) {
    this.input = input;
    this.backdrop = input.previousElementSibling;
    this.status = byId(input.getAttribute("aria-describedby"));
  }

  /** Drops the mark. The last verdict stays, dimmed, until the next one: so the page does not jump at each key. */
  refresh() {
    this.#draw(null);
    this.status.setAttribute("aria-busy", "true");
  }

  /** `range` is [start, end] in the textarea's units, or null. */
  report(tone, message, range = null) {
    const parts = [element("span", "", ...message)];
    const mark = this.#draw(range);
    if (mark) {
      const jump = element("button", "link", "Go there");
      jump.type = "button";
      jump.addEventListener("click", () => {
        this.input.focus();
        this.input.setSelectionRange(...range);
        mark.scrollIntoView({ block: "nearest" });
      });
      parts[0].append(" ", jump);
      if (document.activeElement !== this.input) this.#scrollTo(mark);
    }
    this.input.setAttribute("aria-invalid", tone === "bad");
    this.status.removeAttribute("aria-busy");
    setStatus(this.status, tone, ...parts);
  }

  #draw(range) {
    const text = this.input.value;
    const [start, end] = range ?? [text.length, text.length];
    const marked = text.slice(start, end);
    const mark = range && element("mark", /[^\n]/.test(marked) ? "" : "point", marked);
    this.backdrop.replaceChildren(text.slice(0, start), mark ?? "", `${text.slice(end)}\n`);
    return mark;
  }

  #scrollTo(mark) {
    const frame = this.input.closest(".editor");
    frame.scrollTop = mark.offsetTop - frame.clientHeight / 2;
  }
}
