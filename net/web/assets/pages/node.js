// One node: its health, its load and what runs on it.

import { openNode } from "/auth/session.js";
import { link } from "../app/address.js";
import { h } from "../kit/dom.js";
import { count, moment, plural, words } from "../kit/format.js";
import { card, tile } from "../kit/parts.js";
import { containerTable } from "../widgets/containers.js";
import {
  callout,
  clip,
  crumb,
  empty,
  facts,
  loadTiles,
  pill,
  title,
  tone,
} from "../widgets/controls.js";
import { icon } from "../widgets/icon.js";

/** @typedef {import("../app/types.js").Node} Node */
/** @typedef {{node: Node, containers: import("../app/types.js").Container[], services?: string[]}} NodeAndContainers */

const ENFORCEMENT = { cgroup_v2: "cgroup v2", cgroup_v1: "cgroup v1", monitor: "Watching memory" };
/** @type {Record<string, string>} */
const MEANINGS = {
  unhealthy: "It takes no new work, and keeps what runs.",
  draining: "It takes no new work, and keeps what runs.",
  drained: "It takes no new work, and nothing runs on it.",
  lost: "Its agent fell silent, and its containers count as lost.",
  shutdown: "Its agent was stopped.",
};

/** @param {Node} node */
export const nodePill = ({ contact: { state } }) => pill(state === "running" ? "healthy" : state);

/** All but the heading. @param {NodeAndContainers} data @param {import("../app/types.js").Totals} totals */
export function nodeBody({ node, containers, services }, totals) {
  const { state, rack, address, deadline_ms } = node.contact;
  const deadline =
    state === "draining" && deadline_ms && ` What is left is stopped at ${moment(deadline_ms)}.`;
  const reason = node.reason && h("pre", { tabindex: 0 }, node.reason);
  const apps = new Set(containers.map(({ app }) => app.number)).size;
  const about = facts([
    ["Rack", h("a", { href: link("/nodes", { search: rack }) }, rack)],
    ["Address", address],
    ["Label", node.label],
    ["GPU model", node.gpu_model],
    ["Limits enforced by", ENFORCEMENT[node.enforcement]],
    ["Services", services?.join(", ")],
  ]);
  return [
    state !== "running" &&
      callout(
        tone(state),
        "warning",
        words(state),
        h("p", MEANINGS[state], deadline || null),
        reason,
      ),
    h(
      ".tiles",
      tile({
        label: "Containers",
        value: count(node.containers),
        note: apps ? `Of ${plural(apps, "application")}` : "None",
      }),
      loadTiles(node, totals),
    ),
    h("section.card", { "aria-label": "Details" }, about),
    card(
      { title: "Containers" },
      containers.length
        ? containerTable(containers, "app", totals)
        : empty("apps", "Nothing runs here", "Containers appear here while they run."),
    ),
  ];
}

/** @type {import("../app/routes.js").Page<NodeAndContainers>} */
export const nodePage = {
  title: (data) => data?.node.contact.name ?? "Node",
  load: (get, name) => get(`/nodes/${name}`),
  view(data, totals) {
    const { name, rack, address, state } = data.node.contact;
    const onclick = () => openNode(`${location.protocol}//${address}/`);
    const isJoined = state !== "lost" && state !== "shutdown";
    const own = isJoined && h("button.button", { onclick }, icon("open"), "Open its agent's page");
    return [
      crumb("/nodes", "Nodes"),
      title([clip(name), nodePill(data.node)], `In rack ${rack}`, own),
      nodeBody(data, totals),
    ];
  },
};
