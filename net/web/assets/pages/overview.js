// The cluster at a glance.

import { query } from "../app/address.js";
import { now } from "../app/api.js";
import { chart } from "../kit/chart.js";
import { h } from "../kit/dom.js";
import { count, duration, plural } from "../kit/format.js";
import { card, tile } from "../kit/parts.js";
import { appTable, noApps } from "../widgets/app-table.js";
import { callout, command, loadTiles, segments, title } from "../widgets/controls.js";
import { ACTIVE, activeApps, joinedNodes, resources, share, sum } from "../widgets/counts.js";

/** @typedef {import("../app/types.js").Totals} Totals */
/** @typedef {import("../app/types.js").Sample} Sample */

const SPANS = [5, 15, 60];
const minutes = () => SPANS.find((span) => span === Number(query().minutes)) ?? SPANS[0];

/** Those of the counts that are not zero, in words. @param {[number | undefined, string][]} counts */
const listed = (counts) =>
  counts.flatMap(([n, what]) => (n ? `${count(n)} ${what}` : [])).join(", ");

/** @param {Totals} totals */
function tiles(totals) {
  const { apps, nodes, containers, pending } = totals;
  const trouble = listed(["unhealthy", "lost", "draining"].map((state) => [nodes[state], state]));
  const waiting = listed([[apps.accepted, "waiting to start"]]);
  return h(
    ".tiles",
    tile({
      label: "Applications",
      value: [count(activeApps(totals)), h("small", " active")],
      note: waiting || `${count(sum(apps) - activeApps(totals))} finished`,
      href: "/apps",
    }),
    tile({
      label: "Containers",
      value: count(containers),
      note: pending ? `${count(pending)} more asked for` : "None waiting",
      href: "/queues",
    }),
    tile({
      label: "Nodes",
      value: count(joinedNodes(totals)),
      note: trouble ? h("span.pending", trouble) : nodes.running ? "All healthy" : "None joined",
      href: trouble ? "/nodes?state=closed" : "/nodes",
    }),
    loadTiles({ used: totals.used, capacity: totals.offered }, totals),
  );
}

/** @param {Sample[]} history @param {Totals} totals */
function charts(history, totals) {
  const end = history.at(-1)?.at_ms ?? now();
  // A young manager's history would be a sliver of the whole span.
  const span = Math.min(minutes() * 60_000, Math.max(60_000, end - (history[0]?.at_ms ?? end)));
  /** @type {import("../kit/scale.js").Axis} */
  const x = { unit: "clock", min: end - span, max: end };
  /**
   * @param {string} name @param {number} color @param {(sample: Sample) => number | null} value
   * @returns {import("../kit/chart.js").Series}
   */
  const series = (name, color, value) => ({
    name,
    color,
    points: history.map((sample) => [sample.at_ms, value(sample)]),
  });
  const seconds = (/** @type {number | null} */ us) => (us === null ? null : Math.max(1, us) / 1e6);
  const used = resources(totals).map(({ at, name }) =>
    series(name, at, (sample) => share(sample.used[at], sample.capacity[at])),
  );
  const flow = [
    series("Granted", 0, (sample) => sample.grants_per_s),
    series("Ended", 1, (sample) => sample.ends_per_s),
  ];
  const waits = [
    series("Median", 0, (sample) => seconds(sample.wait_p50_us)),
    series("99th percentile", 3, (sample) => seconds(sample.wait_p99_us)),
  ];
  const small = { x, height: 150, blank: "Nothing granted in this period" };
  return [
    chart(
      {
        title: "Utilisation",
        kind: "areas",
        x,
        y: { unit: "share", max: 1 },
        series: used,
        height: 190,
        blank: "Nothing held in this period",
      },
      "Granted to containers, as a part of what the open nodes offer",
    ),
    h(
      ".pair",
      chart(
        { ...small, title: "Throughput", kind: "areas", y: { unit: "rate", max: 1 }, series: flow },
        "Containers each second",
      ),
      chart(
        {
          ...small,
          title: "Allocation latency",
          kind: "lines",
          y: { unit: "seconds", log: true, min: 1e-4, max: 1e-3 },
          series: waits,
        },
        "From ask to grant",
      ),
    ),
  ];
}

/** @type {import("../app/routes.js").Page<{history: Sample[], apps: import("../app/types.js").App[]}>} */
export const overviewPage = {
  title: () => "Overview",
  async load(get) {
    const [history, active] = await Promise.all([
      get("/history", { span_ms: minutes() * 60_000, points: 50 }),
      get("/apps", { states: ACTIVE.join(), limit: 6 }),
    ]);
    const { apps } = active.apps.length ? active : await get("/apps", { limit: 6 });
    return { history, apps };
  },
  view({ history, apps }, totals) {
    const spans = SPANS.map((span) => ({ value: String(span), name: duration(span * 60) }));
    const uptime = duration(Math.floor((now() - totals.started_ms) / 1000));
    const aside = apps.length > 0 && h("a.link.more", { href: "/apps" }, "See all");
    return [
      title(
        "Overview",
        `Manager up for ${uptime} · ${plural(totals.grants, "container")} granted`,
        segments("minutes", "Period", spans),
      ),
      !joinedNodes(totals) &&
        callout(
          "warn",
          "warning",
          "No node has joined",
          h("p", "Nothing can run until an agent is started."),
          command("creel agent"),
        ),
      tiles(totals),
      charts(history, totals),
      card(
        { title: activeApps(totals) ? "Active applications" : "Recent applications", aside },
        apps.length ? appTable(apps, totals) : noApps(),
      ),
    ];
  },
};
