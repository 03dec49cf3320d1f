// Trades the viewer's login for a pass to one master's page, and goes there.

import { api, ready, reason } from "/auth/session.js";

const { app, ask } = document.documentElement.dataset;
const path = location.pathname.replace("/proxy/redirect/", "/proxy/") + location.search;

/** @param {string} selector */
const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @param {string} message */
function say(message) {
  find("#message").textContent = message;
  find("section").hidden = false;
}

if (await ready) {
  const reply = await api(`/auth/pass/${app}`, { method: "POST" });
  const target = reply.ok && (await reply.json()).prefix + path + location.hash;
  if (!target) {
    say(await reason(reply));
  } else if (ask === "true") {
    Object.assign(find("#onward"), { href: target, textContent: "Open it" });
    say(`Another page has sent you to ${path}, which the application may take as your order.`);
  } else {
    location.replace(target);
  }
} else {
  location.replace(`/apps/${app}`);
}
