// Requests to the server. Results are cached, and a request that is no longer needed is cancelled.

const BATCH_CHARACTERS = 1000;  // small enough to show a long text part by part
const RETRY_MILLISECONDS = 1000;
const LATE_SECONDS = 10;  // The user is warned after this long without a response.

async function post(body, signal) {
  const key = sessionStorage.getItem("key");
  const response = await fetch("translate", {
    method: "POST",
    headers: {"Content-Type": "application/json"},
    body: JSON.stringify(key ? {...body, api_key: key} : body),
    signal,
  });
  const answer = await response.json();
  checkServer(response.headers.get("X-Server-Id") ?? server.id);
  if (!response.ok) throw Object.assign(new Error(answer.error), {status: response.status});
  return answer.translations;
}

// Fetches and caches the results for the wanted texts, with one request in flight at a time.
class Results {
  cache = new Map();
  problem = null;  // the last request's error; it has no status if the server did not answer
  isLate = false;  // A late request is not aborted, since the server may only be slow
  #wanted = [];
  #request = null;
  #timer;
  #lateTimer = null;  // It keeps running when typing replaces one unanswered request with another

  constructor(options, onChange) {
    this.options = options;
    this.onChange = onChange;
  }

  want(texts, delay = 0) {
    this.#wanted = texts;
    if (this.#request && !this.#request.texts.some((text) => texts.includes(text))) {
      this.#request.controller.abort();
      this.#request = null;
    }
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#send(), delay);
  }

  // Forgets all results, and cancels the request in flight, whose answer would be out of date.
  reset() {
    this.want([]);
    this.cache.clear();
    this.problem = null;
  }

  #nextBatch() {
    const batch = [];
    let remaining = Math.min(BATCH_CHARACTERS, server.maxCharacters);
    for (const text of new Set(this.#wanted)) {
      if (this.cache.has(text)) continue;
      remaining -= text.length;
      if (batch.length === server.maxTexts || (batch.length && remaining < 0)) break;
      batch.push(text);
    }
    return batch;
  }

  #stopWaiting() {
    clearTimeout(this.#lateTimer);
    this.#lateTimer = null;
    this.isLate = false;
  }

  async #send() {
    if (this.#request) return;
    const texts = this.#nextBatch();
    if (!texts.length) return this.#stopWaiting();
    this.#lateTimer ??= setTimeout(() => {
      this.isLate = true;
      this.onChange();
    }, 1000 * LATE_SECONDS);
    const request = this.#request = {texts, controller: new AbortController()};
    let problem = null;
    try {
      const results = await post({texts, ...this.options(texts)}, request.controller.signal);
      texts.forEach((text, n) => this.cache.set(text, results[n]));
    } catch (error) {
      problem = error;
    }
    if (request !== this.#request) return;  // it was cancelled
    this.#request = null;
    this.#stopWaiting();
    this.problem = problem;
    const isTransient = problem && !(problem.status < 500);
    if (!problem || isTransient) this.want(this.#wanted, problem ? RETRY_MILLISECONDS : 0);
    this.onChange();
  }
}
