// Talks to the server. Addresses are relative, so the page also works below a proxy's prefix.

export class Refusal extends Error {
  /** `details` is the "error" of the reply. */
  constructor(details) {
    super(details.message);
    this.details = details;
  }

  /** For a constraint, the message without the field's name and the excerpt: the editor shows both. */
  get summary() {
    if (this.details.code !== "invalid_constraint") return this.message;
    return this.message.replace(`${this.details.param}: `, "").replace(/\n {2}[^\n]*\n +\^$/, "");
  }
}

export class Api {
  key = "";

  constructor(onKeyNeeded) {
    this.onKeyNeeded = onKeyNeeded;
  }

  async modelName() {
    return (await (await this.#send("v1/models")).json()).data[0].id;
  }

  async check(body, signal) {
    return (await this.#send("playground/check", body, signal)).json();
  }

  /** Yields the choice of each chunk. */
  async *generate(body, signal) {
    const response = await this.#send("playground/generate", body, signal);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let read = await reader.read(); !read.done; read = await reader.read()) {
      const events = (rest + read.value).split("\n\n");
      rest = events.pop();
      for (const event of events.filter((each) => each.startsWith("data: "))) {
        if (event === "data: [DONE]") return;
        const chunk = JSON.parse(event.slice("data: ".length));
        if (chunk.error) throw new Refusal(chunk.error);
        yield* chunk.choices;
      }
    }
    throw new Error("The connection closed before the output was complete.");
  }

  async #send(path, body, signal) {
    const headers = {};
    // A header holds bytes, and the server expects those of UTF-8.
    if (this.key) headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(this.key))}`;
    if (body) headers["Content-Type"] = "application/json";
    const options = { method: body ? "POST" : "GET", headers, body: body && JSON.stringify(body), signal };
    const response = await fetch(path, options).catch((error) => {
      throw signal?.aborted ? error : new Error("The server cannot be reached.");
    });
    if (response.ok) return response;
    if (response.status === 401) {
      this.onKeyNeeded();
      throw new Error("Enter the server's API key above.");
    }
    const reply = await response.json().catch(() => null); // a proxy's error is not JSON
    throw new Refusal(reply?.error ?? { message: `The server answered with status ${response.status}.` });
  }
}
