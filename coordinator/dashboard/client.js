// Requests to the API. Each has a time limit, and together they leave the browser a connection.

import { capitalised, queryText } from "./parts.js";
import { askForToken, storedToken } from "./session.js";

const READ_TIMEOUT_MS = 5000;
const COMMAND_TIMEOUT_MS = 15_000;
const SLOW_TIMEOUT_MS = 120_000;
// Without locks, the polls of several tabs can take every connection, so each lets go of its own
// before a read gives up. The coordinator carries the poll through.
const UNSHARED_POLL_TIMEOUT_MS = 3000;

/**
 * A request that failed. `status` is 0 if nothing answered, and `body` is the answer's JSON.
 * `isTimeout` says that we or a proxy stopped waiting.
 */
export class Problem extends Error {
  /**
   * @param {number} status
   * @param {string} detail
   * @param {any} [body]
   */
  constructor(status, detail, body) {
    super(capitalised(detail));
    Object.assign(this, { status, body, hint: typeof body?.hint === "string" ? body.hint : null });
    this.isTimeout = status === 504;
  }
}

// Lets so many requests out at once, and the others in their order.
class Turns {
  waiting = [];

  constructor(free) {
    this.free = free;
  }

  async take(work) {
    if (this.free > 0) this.free--;
    else await new Promise((resolve) => this.waiting.push(resolve));
    try {
      return await work();
    } finally {
      if (this.waiting.length > 0) this.waiting.shift()();
      else this.free++;
    }
  }
}

// The same among all the tabs. A browser has locks only for HTTPS and for its own machine.
class SharedTurns extends Turns {
  constructor(name, count) {
    super(count);
    this.locks = Array.from({ length: count }, (_, index) => `${name}-${index}`);
  }

  take(work) {
    return super.take(navigator.locks ? () => this.underAnyLock(work) : work);
  }

  underAnyLock(work) {
    const others = new AbortController();
    return Promise.any(this.locks.map((name) =>
      navigator.locks.request(name, { signal: others.signal }, () => {
        others.signal.throwIfAborted();
        others.abort();
        return work();
      }))).catch(({ errors }) => {
      throw errors.find((error) => error !== others.signal.reason);
    });
  }
}

// A browser opens six connections to a host, for all its tabs. Slow requests use three of them, and
// polls only two of those, so that a row of polls does not hold up a Save.
const quickTurns = new Turns(3);
const pollTurns = new SharedTurns("picket-poll", 2);
const slowTurns = new SharedTurns("picket-slow", 1);
let pageReads = new AbortController();

/** Ends the reads of a page that the reader has left. They fail with an AbortError. */
export function cancelReads() {
  pageReads.abort();
  pageReads = new AbortController();
}

// JSON.parse would round an id beyond 2^53. Where the browser allows, such a number keeps its text.
function keepExact(key, value, context) {
  const inexact = Number.isInteger(value) && !Number.isSafeInteger(value);
  return inexact && context?.source ? JSON.rawJSON(context.source) : value;
}

// A header holds bytes, and fetch refuses any character beyond Latin-1.
function asHeaderBytes(text) {
  return String.fromCharCode(...new TextEncoder().encode(text));
}

function parsed(text) {
  try {
    return JSON.parse(text, keepExact);
  } catch {
    return undefined;
  }
}

// A proxy may answer in the coordinator's place, with anything at all.
function bodyOf(response, text, asText) {
  if (response.ok && asText) return text;
  const body = response.status === 204 ? {} : parsed(text);
  if (response.ok && body && typeof body === "object") return body;
  const isOurs = response.headers.get("Content-Type")?.includes("problem+json") &&
    typeof body?.detail === "string" && body.detail;
  const status = `HTTP ${response.status} ${response.statusText}`.trim();
  throw new Problem(response.status,
    isOurs ? body.detail : `the answer was ${status}${response.ok ? ", but not JSON" : ""}`, body);
}

function transfer(url, init, { slow, signal }) {
  const isRead = init.method === "GET";
  const isPoll = /\/poll(\?|$)/.test(url);
  const slowMs = isPoll && !navigator.locks ? UNSHARED_POLL_TIMEOUT_MS : SLOW_TIMEOUT_MS;
  const limitMs = slow ? slowMs : isRead ? READ_TIMEOUT_MS : COMMAND_TIMEOUT_MS;
  // A quick request's time includes its wait, so that a silent coordinator is noticed in time.
  const early = slow ? null : AbortSignal.timeout(limitMs);
  const turns = !slow ? quickTurns : isPoll ? pollTurns : slowTurns;
  return turns.take(async () => {
    const limit = early ?? AbortSignal.timeout(limitMs);
    try {
      const response =
        await fetch(url, { ...init, signal: signal ? AbortSignal.any([signal, limit]) : limit });
      return { response, text: await response.text() };
    } catch {
      signal?.throwIfAborted();
      const doubt = isRead ? "" : ", so this may or may not have been done";
      throw Object.assign(new Problem(0, `the coordinator does not answer${doubt}`),
        { isTimeout: limit.aborted });
    }
  });
}

/**
 * @typedef {object} RequestOptions
 * @property {Record<string, unknown>} [query] Empty values are left out.
 * @property {unknown} [json] A body to send as JSON.
 * @property {BodyInit} [body] Any other body, whose type goes in `headers`.
 * @property {Record<string, string>} [headers]
 * @property {boolean} [slow] It may wait for a source or a worker, or go through many runs.
 * @property {boolean} [asText] The answer is wanted as text, not parsed as JSON.
 * @property {AbortSignal} [signal]
 */

/**
 * Paths are relative, so the page also works under a proxy's prefix.
 * @param {string} method
 * @param {string} path
 * @param {RequestOptions} [options]
 * @returns {Promise<{body: any, headers: Headers, status: number}>}
 * @throws {Problem}
 */
export async function exchange(method, path, options = {}) {
  const token = storedToken();
  const hasJson = options.json !== undefined;
  const { response, text } = await transfer(path + queryText(options.query ?? {}), {
    method,
    // A browser makes a request wait for a cached one to the same URL.
    cache: "no-store",
    body: hasJson ? JSON.stringify(options.json) : options.body,
    headers: {
      ...token && { Authorization: `Bearer ${asHeaderBytes(token)}` },
      ...hasJson && { "Content-Type": "application/json" },
      ...options.headers,
    },
  }, options);
  if (response.status === 401) {
    if (token === storedToken()) await askForToken(token ? "That token is wrong." : "");
    return exchange(method, path, options);
  }
  const { headers, status } = response;
  return { body: bodyOf(response, text, options.asText), headers, status };
}

/**
 * A command. It goes on when the reader leaves the page.
 * @param {string} method
 * @param {string} path
 * @param {RequestOptions} [options]
 * @returns {Promise<any>} The answer's body.
 */
export async function send(method, path, options) {
  return (await exchange(method, path, options)).body;
}

/**
 * A read for the page on show. It is cancelled when the reader leaves.
 * @param {string} path
 * @param {Record<string, unknown>} [query]
 * @param {RequestOptions} [options]
 * @returns {Promise<any>} The answer's body.
 */
export function get(path, query, options) {
  return send("GET", path, { query, signal: pageReads.signal, ...options });
}
