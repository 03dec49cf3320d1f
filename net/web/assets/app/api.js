// Requests to the host, as the viewer.

import { api, reason } from "/auth/session.js";
import { link } from "./address.js";

/** A host that says nothing for this long counts as away. */
const PATIENCE_MS = 15_000;

let skewMs = 0;

/** The time by the host's clock, which has made every other time on a page. */
export const now = () => Date.now() + skewMs;

/** A request that failed. Its status is 0 if nothing answered. */
export class Problem extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** @param {unknown} error */
  static from(error) {
    return error instanceof Problem ? error : new Problem(0, "Nothing answers at this address.");
  }

  /** Whether the same request may work later. */
  get isOutage() {
    return this.status === 0 || this.status === 429 || this.status > 500;
  }
}

/** @param {string} path Beneath `/api`. @param {RequestInit} init */
export async function request(path, init) {
  const response = await api(`/api${path}`, init);
  // The header has whole seconds, so a small difference says nothing.
  const skew = Date.parse(response.headers.get("date") ?? "") + 500 - Date.now();
  if (Math.abs(skew - skewMs) > 2000) skewMs = Math.abs(skew) > 2000 ? skew : 0;
  if (response.ok) return response;
  throw new Problem(response.status, await reason(response));
}

/** @typedef {(path: string, query?: import("./address.js").Query) => Promise<any>} Get */

/** Reads JSON, until `signal` says that it is no longer wanted. @param {AbortSignal} signal @returns {Get} */
export function getter(signal) {
  const init = { signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]) };
  return async (path, query = {}) => (await request(link(path, query), init)).json();
}
