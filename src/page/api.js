// Requests to the sidecar. Every path is relative, so the page works under any prefix.

const PATIENCE_SECONDS = 10;

// One origin can lead to many sidecars, as under kubectl proxy. Each has a token of its own.
const TOKEN_KEY = `rollcall token ${location.pathname}`;

/** The sidecar's own "no". Any other error means that it was not reached. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} detail
   */
  constructor(status, detail) {
    super(detail);
    this.status = status;
    this.hadToken = hasToken();
  }

  get isAboutAccess() {
    return this.status === 401 || this.status === 403;
  }
}

/** @param {(storage: Storage) => string | null | void} use */
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null; // The browser forbids storage, so the token lasts until a reload.
  }
}

let token = withStorage((storage) => storage.getItem(TOKEN_KEY)) || "";
let clockSkewMs = 0;

export const hasToken = () => token !== "";

/** @param {string} text Empty to forget the token. */
export function setToken(text) {
  token = text.replace(/\p{Cc}/gu, "").trim();
  withStorage((storage) =>
    token ? storage.setItem(TOKEN_KEY, token) : storage.removeItem(TOKEN_KEY),
  );
}

/** The time by the sidecar's clock, which wrote every time that the page compares it with. */
export const nowNs = () => (Date.now() + clockSkewMs) * 1e6;

/** @param {Response} response */
function noteClock(response) {
  // The header is in whole seconds, so a small difference says nothing.
  const skew = Date.parse(response.headers.get("Date") ?? "") + 500 - Date.now();
  if (Math.abs(skew - clockSkewMs) > 3000) clockSkewMs = skew;
}

/**
 * The limit is on silence, so a large body may take as long as it needs.
 * @param {string} path
 * @param {Headers} headers
 * @param {AbortSignal} [signal]
 */
async function fetchWhole(path, headers, signal) {
  const late = new AbortController();
  let timer = 0;
  function wait() {
    clearTimeout(timer);
    const error = new Error(`no answer in ${PATIENCE_SECONDS} s`);
    timer = setTimeout(() => late.abort(error), PATIENCE_SECONDS * 1000);
  }
  try {
    wait();
    const response = await fetch(path, {
      headers,
      cache: "no-store",
      signal: AbortSignal.any(signal ? [signal, late.signal] : [late.signal]),
    });
    const reader = response.body?.getReader();
    const chunks = [];
    for (let chunk; (chunk = await reader?.read()) && !chunk.done; wait()) chunks.push(chunk.value);
    return new Response(chunks.length ? new Blob(chunks) : null, response);
  } catch (error) {
    throw late.signal.aborted ? late.signal.reason : error;
  } finally {
    clearTimeout(timer);
  }
}

/**
 * @param {string} path
 * @param {{etag?: string | null, signal?: AbortSignal}} [options]
 */
export async function request(path, { etag, signal } = {}) {
  // By this a `run` that is about to exit knows to give us its last word.
  const headers = new Headers({ "X-Rollcall-Page": "1" });
  // A header is bytes, which fetch takes one to a character.
  if (token)
    headers.set("X-Rollcall-Token", String.fromCharCode(...new TextEncoder().encode(token)));
  if (etag) headers.set("If-None-Match", etag);

  const response = await fetchWhole(path, headers, signal);
  if (response.ok || response.status === 304) {
    noteClock(response);
    return response;
  }
  const body = await response.text();
  if (response.headers.get("Content-Type") !== "application/problem+json") {
    throw new Error(`a proxy answered ${response.status}`);
  }
  const { detail } = JSON.parse(body);
  throw response.status < 500 ? new Refusal(response.status, detail) : new Error(detail);
}

/**
 * One route's latest answer.
 * @template T
 */
export class Resource {
  /** @type {T | null} */
  value = null;
  /** @type {Refusal | null} */
  refusal = null;
  /** @type {string | null} */
  #etag = null;
  #answeredPath = "";

  /** @param {string} path It may be changed, and the last answer stays until the next comes. */
  constructor(path) {
    this.path = path;
  }

  /** Whether the last answer was to the present path. */
  get isCurrent() {
    return this.#answeredPath === this.path;
  }

  /**
   * Settles when the answer has changed, or after a few seconds.
   * @param {AbortSignal} signal
   */
  async awaitChange(signal) {
    await request(`${this.path}?wait=${PATIENCE_SECONDS - 2}s`, { etag: this.#etag, signal });
  }

  clear() {
    this.value = this.#etag = null;
  }

  /**
   * Throws if the sidecar is not reached, and then keeps the last answer.
   * @param {AbortSignal} signal
   * @returns {Promise<boolean>} Whether there is a new value.
   */
  async refresh(signal) {
    const { path } = this;
    try {
      const response = await request(path, { etag: this.isCurrent ? this.#etag : null, signal });
      if (response.status === 304) return false;
      this.value = await response.json();
      this.#etag = response.headers.get("ETag");
      this.refusal = null;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.clear();
      this.refusal = error;
    }
    this.#answeredPath = path;
    return !this.refusal;
  }
}
