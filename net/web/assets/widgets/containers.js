// Containers, one to a row.

import { appName, appPath, here, logsPath, nodePath, query } from "../app/address.js";
import { now } from "../app/api.js";
import { h } from "../kit/dom.js";
import { count, duration } from "../kit/format.js";
import { table } from "../kit/parts.js";
import { DASH, clip, pager, pill, when } from "./controls.js";
import { describe } from "./counts.js";

/** @typedef {import("../app/types.js").Container} Container */

const ROWS = 12;

/** The end of a container's id, which is all that differs within an application. @param {string} id */
export const shortName = (id) => id.split("_").slice(-2).join("_");

/** How long something has lasted. @param {{started_ms: number | null, finished_ms: number | null}} times */
export function lasted({ started_ms, finished_ms }) {
  if (!started_ms) return "–";
  const seconds = ((finished_ms ?? now()) - started_ms) / 1000;
  return duration(finished_ms ? seconds : Math.floor(seconds));
}

/** @param {string | null} name */
export const nodeLink = (name) =>
  name ? h("a.link.short", { href: nodePath(name) }, clip(name)) : DASH;

/** @param {string | null} container */
export const logsLink = (container) =>
  container && h("a.more", { href: logsPath(container) }, "Logs");

/** What there is to say of an ending, beyond its kind. @param {Container} container */
export const ending = ({ exit }) =>
  exit?.note || (exit && exit.code > 0 ? `exit code ${exit.code}` : "");

/**
 * One page of them, each with its node or its application.
 * @param {Container[]} containers @param {"node" | "app"} place
 * @param {import("../app/types.js").Totals} totals
 */
export function containerTable(containers, place, totals) {
  const last = Math.max(0, Math.ceil(containers.length / ROWS) - 1);
  const page = Math.min(last, Math.max(0, parseInt(query().page) || 0));
  const shown = containers.slice(page * ROWS, (page + 1) * ROWS);
  /** @type {import("../kit/parts.js").Column<Container>[]} */
  const columns = [
    {
      name: "Container",
      cell: ({ id, is_master, task }) => [
        h("span.name.id", { title: id }, shortName(id)),
        is_master
          ? h("span.tag", "master")
          : typeof task === "number" && h("span.tag", `task ${task}`),
      ],
    },
    {
      name: "State",
      cell: (container) => h(".beside", pill(container.state), clip(ending(container))),
    },
    place === "node"
      ? { name: "Node", class: "minor", cell: ({ node }) => nodeLink(node) }
      : {
          name: "Application",
          class: "minor",
          cell: ({ app }) => h("a.link", { href: appPath(app) }, appName(app)),
        },
    { name: "Size", class: "extra", cell: ({ size }) => describe(size, totals) },
    { name: "Started", class: "number extra", cell: ({ started_ms }) => when(started_ms) },
    { name: "Time", class: "number minor", cell: lasted },
    { name: "Output", class: "number", cell: ({ id }) => logsLink(id) },
  ];
  const range = `${count(page * ROWS + 1)}–${count(page * ROWS + shown.length)} of ${count(containers.length)}`;
  const pages = pager(range, [
    ["Previous", page > 0 && here({ page: page - 1 || null })],
    ["Next", page < last && here({ page: page + 1 })],
  ]);
  return [table(columns, shown), last > 0 && pages];
}
