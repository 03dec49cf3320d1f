// Applications, one to a row.

import { appName, appPath, link } from "../app/address.js";
import { h } from "../kit/dom.js";
import { count, duration } from "../kit/format.js";
import { table } from "../kit/parts.js";
import { DASH, ago, clip, command, empty, gauge, pill, tone } from "./controls.js";
import { ACTIVE, describe } from "./counts.js";

/** @typedef {import("../app/types.js").App} App */

/** @param {App} app */
export const isActive = (app) => ACTIVE.includes(app.state);

/** A name that the viewer may not see is empty. @param {App} app */
export const appTitle = (app) => app.name || `Application ${app.id.number}`;

/** From its submission to its end, or to now. @param {App} app */
export function age({ submitted_ms, finished_ms }) {
  const seconds = ((finished_ms ?? Date.now()) - submitted_ms) / 1000;
  return duration(finished_ms ? seconds : Math.floor(seconds));
}

/** @param {App} app */
export const progress = (app) => gauge(app.progress, isActive(app) ? 0 : tone(app.state));

/** Leads to the applications of one user or queue. @param {"user" | "queue"} key @param {App} app */
export const filterLink = (key, app) =>
  h("a.link.short", { href: link("/apps", { [key]: app[key] }) }, clip(app[key]));

export const noApps = () =>
  empty("apps", "No applications yet", "Run one, and it will appear here.", command("creel run -n 4 -- hostname"));

/** @param {App[]} apps @param {import("../app/types.js").Totals} totals */
export function appTable(apps, totals) {
  /** @type {import("../kit/parts.js").Column<App>[]} */
  const columns = [
    {
      name: "Application",
      class: "wide",
      cell: (app) => [
        h("a.name", { href: appPath(app.id) }, clip(appTitle(app))),
        h("small.clip", null, appName(app.id)),
      ],
    },
    {
      name: "State",
      cell: (app) => [pill(app.state), app.reason && h("small.reason", null, clip(app.reason))],
    },
    { name: "Progress", class: "minor", cell: progress },
    { name: "User", class: "minor", cell: (app) => filterLink("user", app) },
    { name: "Queue", class: "extra", cell: (app) => filterLink("queue", app) },
    {
      name: "Containers",
      class: "number extra",
      cell: ({ containers, pending, used }) => [
        containers || pending ? count(containers) : DASH,
        pending > 0 && h("span.pending", { title: "Asked for" }, ` +${count(pending)}`),
        containers > 0 && h("small", null, describe(used, totals)),
      ],
    },
    {
      name: "Time",
      class: "number",
      cell: (app) => [age(app), h("small", null, ago(app.submitted_ms))],
    },
  ];
  return table(columns, apps);
}
