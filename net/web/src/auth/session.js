// A browser's login. The token is in localStorage, which no other host or port can read.

/** @typedef {{user: string, view_only: boolean}} Session */

const KEY = "creel.token";
const LINK = /^#login=([\w.-]+)$/;

/** Why the last link or token was refused, or else empty. */
export let problem = "";

/**
 * Calls this server as the viewer.
 * @param {string} path
 * @param {RequestInit} [init]
 */
export function api(path, init = {}) {
  return send(localStorage.getItem(KEY), path, init);
}

/**
 * Logs in with a pasted link, token or `creel login` command.
 * @param {string} text
 * @returns {Promise<Session | null>}
 */
export async function signIn(text) {
  const token = text.match(/creel1b?\.[\w.-]+/)?.[0];
  if (!token) {
    problem = "That is neither a link nor a token.";
    return null;
  }
  const traded = await trade(token);
  // One that may get no other token is used as it is.
  if (traded.status === 403) localStorage.setItem(KEY, token);
  const session = traded.ok || traded.status === 403 ? await describe() : null;
  problem = session ? "" : await reason(traded);
  return session;
}

/** Cancels the login, and forgets it. */
export async function signOut() {
  try {
    await api("/auth/session", { method: "DELETE" });
  } finally {
    localStorage.removeItem(KEY);
  }
}

/**
 * Goes to an agent's own page, with a link that can only look.
 * @param {string} address
 */
export async function openNode(address) {
  const reply = await api("/auth/node-link", { method: "POST" });
  location.assign(address + (reply.ok ? (await reply.json()).fragment : ""));
}

/**
 * What a refusal says.
 * @param {Response} reply
 * @returns {Promise<string>}
 */
export async function reason(reply) {
  const body = await reply.json().catch(() => null);
  return body?.RemoteException?.message ?? `The server answered ${reply.status}.`;
}

/**
 * @param {string | null} token
 * @param {string} path
 * @param {RequestInit} init
 */
function send(token, path, init) {
  const headers = new Headers(init.headers);
  if (token) headers.set("Authorization", `Bearer ${token}`);
  return fetch(path, { ...init, headers, mode: "same-origin" });
}

/**
 * Gets this browser a token of its own. With none to show, it may show a Kerberos ticket.
 * @param {string | null} token
 */
async function trade(token) {
  const name = new URLSearchParams(location.search).get("user.name");
  const query = name ? `?user.name=${encodeURIComponent(name)}` : "";
  const reply = await send(token, `/auth/login${query}`, { method: "POST" });
  if (reply.ok) localStorage.setItem(KEY, (await reply.json()).token);
  return reply;
}

/** @returns {Promise<Session | null>} */
async function describe() {
  if (!localStorage.getItem(KEY)) return null;
  const reply = await api("/auth/session");
  if (reply.ok) return reply.json();
  if (reply.status === 401) localStorage.removeItem(KEY);
  else problem = await reason(reply);
  return null;
}

/** @returns {Promise<Session | null>} */
async function start() {
  const link = location.hash.match(LINK)?.[1];
  if (link) {
    history.replaceState(history.state, "", location.pathname + location.search);
    if (!(await trade(link)).ok) problem = "That link has been used, or has expired.";
  }
  return (await describe()) ?? ((await trade(null)).ok ? describe() : null);
}

// A link that is opened in a tab which shows this page already loads nothing by itself.
addEventListener("hashchange", () => {
  if (LINK.test(location.hash)) location.reload();
});

/** The viewer, or null if there is none. */
export const ready = start().catch(() => {
  problem = "The cluster does not answer.";
  return null;
});
