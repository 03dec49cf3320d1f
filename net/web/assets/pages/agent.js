// An agent's own page.

import { h } from "../kit/dom.js";
import { clip, title } from "../widgets/controls.js";
import { icon } from "../widgets/icon.js";
import { nodeBody, nodePill } from "./node.js";

/** @type {import("../app/routes.js").Page<import("./node.js").NodeAndContainers>} */
export const agentPage = {
  title: (data) => data?.node.contact.name ?? "Agent",
  load: (get) => get("/node"),
  view: (data, totals) => [
    title(
      [clip(data.node.contact.name), nodePill(data.node)],
      "As its agent sees it",
      h("a.button", { href: "/manager" }, icon("open"), "See it at the manager"),
    ),
    nodeBody(data, totals),
  ],
};
