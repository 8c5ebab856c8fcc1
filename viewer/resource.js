// What the server answers to the latest question. An answer to an earlier one is dropped.

/** @template T */
export class Resource {
  /** Whether an answer is awaited. */
  busy = false;
  /** Why the last question went unanswered, or "". */
  problem = "";
  #asked = "";
  #abort = new AbortController();
  #onChange;

  /** @param {(answers: T[] | null) => void} onChange called with null for a failure */
  constructor(onChange) {
    this.#onChange = onChange;
  }

  /**
   * Does nothing if that is what was asked last.
   * @param {string} route
   * @param {Record<string, string | number>[]} queries
   * @param {number} delay in milliseconds, in which another question takes this one's place
   */
  want(route, queries, delay = 0) {
    const urls = queries.map((query) => {
      const given = Object.entries(query).flatMap(([key, value]) =>
        value === "" ? [] : [`${key}=${encodeURIComponent(value)}`],
      );
      return given.length ? `${route}?${given.join("&")}` : route;
    });
    if (urls.join() === this.#asked) return;
    this.#asked = urls.join();
    this.#abort.abort();
    const { signal } = (this.#abort = new AbortController());
    this.busy = true;
    setTimeout(() => this.#ask(urls, signal), delay);
  }

  /** Lets the same question be asked again. */
  expire() {
    if (!this.busy) this.#asked = "";
  }

  /**
   * @param {string[]} urls
   * @param {AbortSignal} signal
   */
  async #ask(urls, signal) {
    /** @type {T[]} */
    const answers = [];
    let problem = "";
    try {
      for (const url of urls) {
        const response = await fetch(url, { signal });
        if (response.ok) answers.push(await response.json());
        else problem = (await response.text()).trim() || `The server answered with status ${response.status}.`;
      }
    } catch {
      problem = "The server does not answer. Is pyperfd view still running?";
    }
    if (signal.aborted) return;
    this.busy = false;
    this.problem = problem;
    this.#onChange(problem ? null : answers);
  }
}
