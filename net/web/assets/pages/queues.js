// The tree of queues, each with what it holds against its guarantee and maximum.

import { link, query, redraw } from "../app/address.js";
import { h } from "../kit/dom.js";
import { count, number, percent, plural } from "../kit/format.js";
import { table } from "../kit/parts.js";
import { DASH, clip, empty, pager, pill, searchBox, segments, title } from "../widgets/controls.js";
import { resources, share } from "../widgets/counts.js";
import { icon } from "../widgets/icon.js";

/** @typedef {import("../app/types.js").Queue} Queue */

const MOST_ROWS = 200;
const ORDERS = { drf: "DRF", fair: "Fair", fifo: "FIFO" };

/** The paths of the queues whose children are hidden. @type {Set<string>} */
const folded = new Set();

/** @param {string} path */
const parentOf = (path) => path.slice(0, Math.max(0, path.lastIndexOf(".")));

/** Each queue before its children, as far as is unfolded or found. @param {Map<string, Queue[]>} children */
function rows(children) {
  const search = (query().search ?? "").trim().toLowerCase();
  /** @param {Queue} queue @returns {Queue[]} */
  const branch = (queue) => {
    const isOpen = search || !folded.has(queue.path);
    const beneath = isOpen ? (children.get(queue.path) ?? []).flatMap(branch) : [];
    return beneath.length || queue.path.toLowerCase().includes(search) ? [queue, ...beneath] : [];
  };
  return (children.get("") ?? []).flatMap(branch);
}

/** @param {Queue} queue @param {boolean} isParent */
function name({ path, state, order, weight }, isParent) {
  const parts = path.split(".");
  const onclick = () => {
    if (!folded.delete(path)) folded.add(path);
    redraw();
  };
  const fold = { onclick, "aria-expanded": String(!folded.has(path)), title: `Queues in ${path}` };
  const label = h(
    "div",
    h("a.name", { href: link("/apps", { queue: path }) }, clip(parts[parts.length - 1])),
    h("small", ORDERS[order], parts.length > 1 && ` · weight ${number(weight)}`),
  );
  return h(
    ".branch",
    { style: { "--depth": String(parts.length - 1) } },
    isParent ? h("button.quiet", fold, icon("chevron")) : h("span.leaf"),
    label,
    state !== "running" && pill(state),
  );
}

/** What a queue holds, on the scale of the whole cluster. @param {Queue} queue @param {number} at @param {number} whole */
function bar({ used, guarantee, maximum }, at, whole) {
  const width = (/** @type {number} */ amount) => `${Math.min(1, share(amount, whole)) * 100}%`;
  return h(
    ".allowance",
    { "aria-hidden": "true" },
    h("i.room", { style: { width: maximum && whole ? width(maximum[at]) : "100%" } }),
    h("i.beyond", { style: { width: width(used[at]) } }),
    h("i.within", { style: { width: width(Math.min(used[at], guarantee[at])) } }),
    guarantee[at] > 0 && h("i.mark", { style: { left: width(guarantee[at]) } }),
  );
}

const KEY = [
  ["within", "Used, within its guarantee"],
  ["beyond", "Used, beyond it"],
  ["mark", "Guarantee"],
  ["barred", "Past its maximum"],
].map(([kind, text]) => h("li", h(`i.swatch.${kind}`), text));

/** @type {import("../app/routes.js").Page<Queue[]>} */
export const queuesPage = {
  title: () => "Queues",
  load: (get) => get("/queues"),
  view(queues, totals) {
    const all = resources(totals);
    const { at, show } = all.find(({ key }) => key === query().resource) ?? all[0];
    const whole = totals.offered[at];
    const children = Map.groupBy(queues, ({ path }) => parentOf(path));
    const amount = (/** @type {number} */ n) => [show(n), h("small", percent(share(n, whole)))];
    /** @type {import("../kit/parts.js").Column<Queue>[]} */
    const columns = [
      { name: "Queue", cell: (queue) => name(queue, children.has(queue.path)) },
      { name: "Share of the cluster", class: "wide", cell: (queue) => bar(queue, at, whole) },
      { name: "Used", class: "number", cell: ({ used }) => (used[at] ? amount(used[at]) : DASH) },
      {
        name: "Guaranteed",
        class: "number",
        cell: ({ guarantee }) => (guarantee[at] ? amount(guarantee[at]) : DASH),
      },
      {
        name: "Maximum",
        class: "number",
        cell: ({ maximum }) => (maximum && maximum[at] < whole ? amount(maximum[at]) : DASH),
      },
      {
        name: "Pending",
        class: "number",
        cell: ({ pending }) => (pending ? h("span.pending", count(pending)) : DASH),
      },
      {
        name: "Applications",
        class: "number",
        cell: ({ apps, running }) =>
          apps
            ? [count(apps), apps > running && h("small", `${count(apps - running)} held back`)]
            : DASH,
      },
    ];
    const found = rows(children);
    const note =
      found.length > MOST_ROWS
        ? `The first ${MOST_ROWS} of ${count(found.length)} queues. Fold or search to see the others.`
        : h("ul.legend", KEY);
    const options = all.map(({ key, name }) => ({ value: key, name }));
    return [
      title(
        "Queues",
        `${plural(queues.length, "queue")} · ${plural(totals.pending, "container")} pending`,
      ),
      h(".tools.spread", searchBox("Search queues"), segments("resource", "Resource", options)),
      h(
        "section.card.queues",
        found.length
          ? [table(columns, found.slice(0, MOST_ROWS)), pager(note, [])]
          : empty("search", "No queue matches", "Try a part of its path."),
      ),
    ];
  },
};
