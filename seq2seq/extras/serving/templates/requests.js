// Asking the server. Each answer is remembered, and a request that is no longer wanted is cancelled.

const BATCH_CHARACTERS = 1000;  // small enough to show a long text part by part
const RETRY_MILLISECONDS = 1000;
const LATE_SECONDS = 10;  // without an answer, after which the user is told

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

// Gets the results of the texts that are wanted, with one request at a time.
class Results {
  known = new Map();
  problem = null;  // the last request's error; it has no status if the server did not answer
  isLate = false;  // a late request is not given up, since the server may only be slow
  #wanted = [];
  #request = null;
  #timer;
  #lateTimer = null;  // it runs on when typing replaces one unanswered request with another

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

  #nextBatch() {
    const batch = [];
    let room = Math.min(BATCH_CHARACTERS, server.maxCharacters);
    for (const text of new Set(this.#wanted)) {
      if (this.known.has(text)) continue;
      room -= text.length;
      if (batch.length === server.maxTexts || (batch.length && room < 0)) break;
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
      texts.forEach((text, n) => this.known.set(text, results[n]));
    } catch (error) {
      problem = error;
    }
    if (request !== this.#request) return;  // it was cancelled
    this.#request = null;
    this.#stopWaiting();
    this.problem = problem;
    const mayPass = problem && !(problem.status < 500);
    if (!problem || mayPass) this.want(this.#wanted, problem ? RETRY_MILLISECONDS : 0);
    this.onChange();
  }
}
