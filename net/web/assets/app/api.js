// Requests to the host, as the viewer.

import { api } from "/auth/session.js";
import { link } from "./address.js";

/** A host that says nothing for this long counts as away. */
const PATIENCE_MS = 15_000;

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
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  throw new Problem(response.status, body?.RemoteException?.message ?? response.statusText);
}

/** @typedef {(path: string, query?: import("./address.js").Query) => Promise<any>} Get */

/** Reads JSON, until `signal` says that it is no longer wanted. @param {AbortSignal} signal @returns {Get} */
export function getter(signal) {
  const init = { signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]) };
  return async (path, query = {}) => (await request(link(path, query), init)).json();
}
