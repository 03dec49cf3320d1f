// Applications, one to a row.

import { appName, appPath, link } from "../app/address.js";
import { now } from "../app/api.js";
import { h } from "../kit/dom.js";
import { count, duration } from "../kit/format.js";
import { table } from "../kit/parts.js";
import { DASH, clip, command, empty, gauge, pill, when } from "./controls.js";
import { ACTIVE, describe } from "./counts.js";

/** @typedef {import("../app/types.js").App} App */

/** @param {App} app */
export const isActive = (app) => ACTIVE.includes(app.state);

/** A name that the viewer may not see is empty. @param {App} app */
export const appTitle = (app) => app.name || `Application ${app.id.number}`;

/** From its submission to its end, or to now. @param {App} app */
export function age({ submitted_ms, finished_ms }) {
  const seconds = ((finished_ms ?? now()) - submitted_ms) / 1000;
  return duration(finished_ms ? seconds : Math.floor(seconds));
}

/** @param {App} app */
export const progressColor = (app) => (isActive(app) ? 0 : "idle");

/** Leads to the applications of one user or queue. @param {"user" | "queue"} key @param {App} app */
const filterLink = (key, app) =>
  h("a.link.short", { href: link("/apps", { [key]: app[key] }) }, clip(app[key]));

export const noApps = () =>
  empty(
    "apps",
    "No applications yet",
    "Run one, and it will appear here.",
    command("creel run -n 4 -- hostname"),
  );

/** @param {App[]} apps @param {import("../app/types.js").Totals} totals */
export function appTable(apps, totals) {
  /** @type {import("../kit/parts.js").Column<App>[]} */
  const columns = [
    {
      name: "Application",
      class: "wide",
      cell: (app) => [
        h("a.name", { href: appPath(app.id) }, clip(appTitle(app))),
        h("small.clip", appName(app.id)),
      ],
    },
    {
      name: "State",
      cell: (app) => [pill(app.state), app.reason && h("small.reason", clip(app.reason))],
    },
    { name: "Progress", class: "minor", cell: (app) => gauge(app.progress, progressColor(app)) },
    { name: "User", class: "minor", cell: (app) => filterLink("user", app) },
    { name: "Queue", class: "extra", cell: (app) => filterLink("queue", app) },
    {
      name: "Containers",
      class: "number extra",
      cell: ({ containers, pending, used }) => [
        containers || pending ? count(containers) : DASH,
        pending > 0 && h("span.pending", { title: "Asked for" }, ` +${count(pending)}`),
        containers > 0 && h("small", describe(used, totals)),
      ],
    },
    {
      name: "Time",
      class: "number",
      cell: (app) => [age(app), h("small", "from ", when(app.submitted_ms))],
    },
  ];
  return table(columns, apps);
}
