// The top of an application's pages, with what can be done to it.

import { ready } from "/auth/session.js";
import { appName, appPath, go, redraw } from "../app/address.js";
import { Problem, request } from "../app/api.js";
import { h } from "../kit/dom.js";
import { plural } from "../kit/format.js";
import { appTitle, isActive } from "./app-table.js";
import { clip, copyButton, crumb, pill, title } from "./controls.js";
import { icon } from "./icon.js";

/** @typedef {import("../app/types.js").App} App */

const viewer = await ready;
let kill = { isAsked: false, refusal: "" };

const dialog = () => document.querySelector("dialog");

function ask() {
  kill = { isAsked: false, refusal: "" };
  redraw();
  dialog()?.showModal();
}

/** @param {App} app */
async function confirm(app) {
  const [own, box] = [(kill = { isAsked: true, refusal: "" }), dialog()];
  redraw();
  try {
    await request(`${appPath(app.id)}/kill`, { method: "POST" });
    box?.close();
    go(location.href, true);
  } catch (error) {
    Object.assign(own, { isAsked: false, refusal: Problem.from(error).message });
    redraw();
  }
}

/** @param {App} app */
function killDialog(app) {
  const yes = { onclick: () => confirm(app), disabled: kill.isAsked };
  return h(
    "dialog",
    { "aria-labelledby": "question" },
    h("h2", { id: "question" }, "Kill this application?"),
    h("p.subject", h("b", clip(appTitle(app))), appName(app.id)),
    h(
      "p",
      app.containers > 0 && `This stops its ${plural(app.containers, "container")}. `,
      "It cannot be resumed, and its logs are kept.",
    ),
    kill.refusal && h("p.refusal", { role: "alert" }, kill.refusal),
    h(
      ".tools",
      h("button.button", { onclick: () => dialog()?.close() }, kill.isAsked ? "Close" : "Leave it"),
      h("button.button.primary.danger", yes, kill.isAsked ? "Stopping…" : "Kill application"),
    ),
  );
}

/** An id such as `last` could come to mean another application, so it is replaced. @param {App} app @param {string} id */
export function pin(app, id) {
  const [given, exact] = [`/apps/${id}`, appPath(app.id)];
  const { pathname, search } = location;
  if (given !== exact && `${pathname}/`.startsWith(`${given}/`))
    go(pathname.replace(given, exact) + search, true);
}

/** @param {App} app */
export function appHeader(app) {
  const [id, path] = [appName(app.id), appPath(app.id)];
  const tabs = [
    [path, "Summary"],
    [`${path}/logs`, "Logs"],
  ].map(([href, name]) =>
    h("a", { href, "aria-current": href === location.pathname && "page" }, name),
  );
  const own = { href: `/proxy/${id}/`, target: "_blank", rel: "noopener" };
  const mayKill = isActive(app) && !app.is_censored && !viewer?.view_only;
  return [
    crumb("/apps", "Applications"),
    title(
      [clip(appTitle(app)), pill(app.state)],
      [id, copyButton(id)],
      app.tracking_url && h("a.button", own, icon("open"), "Open its UI"),
      mayKill && h("button.button.danger", { onclick: ask }, icon("stop"), "Kill"),
    ),
    h("nav.tabs", { "aria-label": "This application" }, tabs),
    killDialog(app),
  ];
}
