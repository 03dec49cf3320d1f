// What someone sees who has not logged in.

import { problem, signIn } from "/auth/session.js";
import { h } from "../kit/dom.js";
import { command } from "../widgets/controls.js";
import { redraw } from "./address.js";
import { brand } from "./frame.js";
import { isAgent } from "./routes.js";

let isUnanswered = false;

/** @param {SubmitEvent} event */
async function submit(event) {
  event.preventDefault();
  const form = new FormData(/** @type {HTMLFormElement} */ (event.target));
  const session = await signIn(String(form.get("token"))).catch(() => undefined);
  if (session) return location.reload();
  isUnanswered = session === undefined;
  redraw();
}

function atManager() {
  const field = {
    id: "token",
    name: "token",
    type: "password",
    required: true,
    autocomplete: "off",
  };
  return [
    h("p", "Run this, and open the link that it prints."),
    command("creel web"),
    h(
      "form",
      { onsubmit: submit },
      h("label", { for: "token" }, "Or paste a link or token"),
      h(".tools", h("input.field", field), h("button.button.primary", "Log in")),
    ),
  ];
}

/** It takes no token, which the node could read and use. */
const atAgent = () => [
  h("p", "Open this agent's page from its node's page at the manager."),
  h("a.button.primary", { href: "/manager" }, "Go to the manager"),
];

/** @param {boolean} hasLapsed Whether they had a login, which has stopped working. */
export function login(hasLapsed) {
  const refusal = isUnanswered ? "The manager is not answering." : problem;
  return h(
    "section.card.login",
    h("h1", hasLapsed ? "Your login has ended" : "Log in"),
    isAgent ? atAgent() : atManager(),
    refusal && h("p.refusal", { role: "alert" }, refusal),
  );
}

/** A page with nothing but this. @param {import("../kit/dom.js").Child} panel */
export const gate = (panel) => h("main.gate", h(".brand", brand()), panel);
