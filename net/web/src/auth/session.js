// A browser's login. The token is in localStorage, which no other host or port can read.

/** @typedef {{user: string, view_only: boolean}} Session */

const KEY = "creel.token";
/** Set while the token is one that was pasted, which its owner may use elsewhere too. */
const BORROWED = "creel.borrowed";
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
  if (traded.status === 403) keep(token, true);
  else if (traded.ok) keep((await traded.json()).token);
  const session = traded.ok || traded.status === 403 ? await describe() : null;
  problem = session ? "" : await reason(traded);
  return session;
}

/** Forgets the login, and cancels it if it is this browser's own. */
export async function signOut() {
  try {
    if (!localStorage.getItem(BORROWED)) await cancel(localStorage.getItem(KEY));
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

/** @param {string} token */
function keep(token, isBorrowed = false) {
  localStorage.setItem(BORROWED, isBorrowed ? "yes" : "");
  localStorage.setItem(KEY, token);
}

/** @param {string | null} token */
function cancel(token) {
  return send(token, "/auth/session", { method: "DELETE" });
}

/**
 * Gets this browser a token of its own. With none to show, it may show a Kerberos ticket.
 * @param {string | null} token
 */
function trade(token) {
  const name = new URLSearchParams(location.search).get("user.name");
  const query = name ? `?user.name=${encodeURIComponent(name)}` : "";
  return send(token, `/auth/login${query}`, { method: "POST" });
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

/**
 * Anyone can send a link of their own, so it takes consent to become another user by one.
 * @param {string} link
 */
async function follow(link) {
  const [present, traded] = [await describe(), await trade(link)];
  if (!traded.ok) {
    problem = "That link has been used, or has expired.";
    return;
  }
  const { token, user } = await traded.json();
  const question = `You are logged in as ${present?.user}. Log in as ${user} instead?`;
  if (!present || present.user === user || confirm(question)) keep(token);
  else await cancel(token);
}

/** @returns {Promise<Session | null>} */
async function start() {
  const link = location.hash.match(LINK)?.[1];
  if (link) {
    history.replaceState(history.state, "", location.pathname + location.search);
    await follow(link);
  }
  const session = await describe();
  if (session) return session;
  const traded = await trade(null);
  if (!traded.ok) return null;
  keep((await traded.json()).token);
  return describe();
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
