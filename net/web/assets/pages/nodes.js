// The nodes as a heat map, and in a table with those in trouble first.

import { here, nodePath, query } from "../app/address.js";
import { h } from "../kit/dom.js";
import { count, plural } from "../kit/format.js";
import { card, table } from "../kit/parts.js";
import { legend } from "../kit/plot.js";
import {
  DASH,
  clip,
  command,
  empty,
  gauge,
  pager,
  searchBox,
  segments,
  title,
} from "../widgets/controls.js";
import { describe, joinedNodes, resources, share, sum } from "../widgets/counts.js";
import { heatMap } from "../widgets/heat-map.js";
import { nodePill } from "./node.js";

/** @typedef {import("../app/types.js").Node} Node */
/** @typedef {import("../app/types.js").Totals} Totals */
/**
 * @typedef {object} Listing
 * @property {import("../widgets/heat-map.js").HeatMap["racks"]} racks
 * @property {Node[]} nodes One page of them.
 * @property {number} page From 0.
 * @property {number} pages
 * @property {number} found
 */

const STATES = [
  { name: "Unhealthy", color: "unhealthy" },
  { name: "Draining", color: "draining" },
  { name: "Lost or shut down", color: "lost" },
];

/** @param {Listing} listing @param {Totals} totals */
function mapCard({ racks, found }, totals) {
  const options = [
    { value: "", name: "Fullest" },
    ...resources(totals).map(({ key, name }) => ({ value: key, name })),
  ];
  const chosen = options.slice(1).find(({ value }) => value === query().resource);
  const measure = chosen?.name ?? "Fullest resource";
  const ramp = h(".ramp", "Idle", h("i"), "Full");
  return card(
    {
      title: "Load by rack",
      note: `${plural(found, "node")} in ${plural(racks.length, "rack")}`,
      aside: segments("resource", "Resource", options),
    },
    h(".body", heatMap({ racks, measure })),
    h("footer.pager", ramp, legend(STATES)),
  );
}

/** @param {Listing} listing @param {Totals} totals */
function tableCard({ nodes, page, pages }, totals) {
  /** @type {import("../kit/parts.js").Column<Node>[]} */
  const loads = resources(totals).map(({ at, name }) => ({
    name,
    class: at > 1 ? "extra" : "minor",
    cell: ({ used, capacity }) => (capacity[at] ? gauge(share(used[at], capacity[at]), at) : DASH),
  }));
  /** @type {import("../kit/parts.js").Column<Node>[]} */
  const columns = [
    {
      name: "Node",
      cell: ({ contact, label }) => [
        h("a.name.short", { href: nodePath(contact.name) }, clip(contact.name)),
        h("small.short", clip([contact.rack, label].filter(Boolean).join(" · "))),
      ],
    },
    {
      name: "State",
      cell: (node) => [nodePill(node), node.reason && h("small.beside", clip(node.reason))],
    },
    ...loads,
    { name: "Offers", class: "number extra", cell: ({ capacity }) => describe(capacity, totals) },
  ];
  const links = pager(`Page ${count(page + 1)} of ${count(pages)}, with closed nodes first`, [
    ["Previous", page > 0 && here({ page: page - 1 || null })],
    ["Next", page + 1 < pages && here({ page: page + 1 })],
  ]);
  return h("section.card", table(columns, nodes), pages > 1 && links);
}

/** @type {import("../app/routes.js").Page<Listing>} */
export const nodesPage = {
  title: () => "Nodes",
  everyMs: 4000,
  load: (get) => get("/nodes", query()),
  view(listing, totals) {
    const [known, running] = [sum(totals.nodes), totals.nodes.running ?? 0];
    const joined = joinedNodes(totals);
    const counted = query().search ? 0 : 1;
    const options = [
      { value: "all", name: "All", count: counted * known },
      { value: "running", name: "Healthy", count: counted * running },
      { value: "closed", name: "Closed", count: counted * (known - running) },
    ];
    const none = known
      ? empty(
          "search",
          "No node matches",
          "Try other words, or another state.",
          h("a.button", { href: "/nodes" }, "Show all"),
        )
      : empty(
          "nodes",
          "No node has joined",
          "Start an agent, and it will appear here.",
          command("creel agent"),
        );
    return [
      title(
        "Nodes",
        joined
          ? `${count(joined)} joined, with ${describe(totals.capacity, totals)}`
          : "None joined",
      ),
      h(
        ".tools.spread",
        searchBox("Search name, rack, label or reason"),
        segments("state", "State", options),
      ),
      listing.found
        ? [mapCard(listing, totals), tableCard(listing, totals)]
        : h("section.card", none),
    ];
  },
};
