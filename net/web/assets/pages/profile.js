// What each shard's thread does with its time.

import { here, query } from "../app/address.js";
import { chart } from "../kit/chart.js";
import { h } from "../kit/dom.js";
import { UNITS, bytes, count, duration, percent, plural, words } from "../kit/format.js";
import { card, table, tile } from "../kit/parts.js";
import { ink, legend } from "../kit/plot.js";
import { DASH, chip, segments, title } from "../widgets/controls.js";

/** @typedef {import("../app/types.js").Activity} Activity */
/** @typedef {import("../app/types.js").Shard} Shard */
/** @typedef {import("../app/types.js").Times} Times */

const PHASES = ["intake", "schedule", "deliver", "write", "mail", "report"];
const PERIODS = [
  { value: "recent", name: "Last 10 s" },
  { value: "total", name: "Since the start" },
];

/** @param {number | null} us */
const time = (us) => (us === null ? DASH : us ? duration(us / 1e6) : "<1 µs");

/** @param {Activity} activity */
const busy = ({ phases }) => PHASES.reduce((sum, phase) => sum + phases[phase], 0);

/** @param {Activity} all */
function tiles(all) {
  const tail = (/** @type {Times} */ { p99_us }) =>
    p99_us === null ? "None in this period" : ["99th percentile ", time(p99_us)];
  return h(
    ".tiles",
    tile({
      label: "Grants",
      value: UNITS.rate(all.grants),
      note: `${UNITS.rate(all.asks)} asked for`,
    }),
    tile({
      label: "Frames read",
      value: UNITS.rate(all.frames),
      note: `${UNITS.rate(all.relayed)} relayed`,
    }),
    tile({ label: "Busy", value: percent(busy(all)), note: "Of the threads' time" }),
    tile({ label: "Median wait", value: time(all.waits.p50_us), note: tail(all.waits) }),
    tile({ label: "Median turn", value: time(all.turns.p50_us), note: tail(all.turns) }),
  );
}

/** The phases' parts of the busy time, which show however idle a shard is. @param {Activity} activity */
function phaseBar(activity) {
  const parts = PHASES.map((phase, at) => {
    const part = activity.phases[phase] / (busy(activity) || 1);
    const style = { "flex-grow": String(part * 100), "--ink": ink(at) };
    const text = `${words(phase)} ${percent(part)}`;
    return part > 0 && h("i", { style, title: text, role: "img" }, part > 0.08 && percent(part));
  });
  return h(".phases", parts);
}

/** @param {string} name @param {string} note @param {Times} times @param {number} color */
function histogram(name, note, { doublings }, color) {
  /** @type {[number, number][]} */
  const points = doublings.map((n, power) => [2 ** power / 1e6, n]);
  return chart(
    {
      title: name,
      kind: "bars",
      x: { unit: "seconds", log: true, min: 1e-6, max: 1e-2 },
      y: { unit: "number", max: 4 },
      series: [{ name: "Up to this long", color, points }],
      height: 180,
      blank: "None in this period",
    },
    note,
  );
}

/** @param {string} name @param {(shard: Shard) => import("../kit/dom.js").Child} cell */
const figure = (name, cell) => ({ name, cell, class: "number" });

const SHARD = {
  name: "Shard",
  cell: (/** @type {Shard} */ { shard }) =>
    h("a.name", { href: here({ shard }) }, `Shard ${shard}`),
};

/** @type {import("../app/routes.js").Page<{all: Activity, shards: Shard[]}>} */
export const profilePage = {
  title: () => "Profile",
  load: (get) => get("/profile", query()),
  view({ all, shards }) {
    const phases = [
      SHARD,
      {
        name: "Where its busy time goes",
        class: "wide bar",
        cell: (/** @type {Shard} */ s) => phaseBar(s.activity),
      },
      figure("Busy", ({ activity }) => percent(busy(activity))),
      figure("Asks", ({ activity }) => UNITS.rate(activity.asks)),
      figure("Grants", ({ activity }) => UNITS.rate(activity.grants)),
      figure("Ends", ({ activity }) => UNITS.rate(activity.ends)),
      figure("Wait, p99", ({ activity }) => time(activity.waits.p99_us)),
    ];
    const depths = [
      SHARD,
      figure("Nodes", ({ depths }) => count(depths.nodes)),
      figure("Applications", ({ depths }) => count(depths.apps)),
      figure("Containers", ({ depths }) => count(depths.containers)),
      figure("Pending", ({ depths }) => count(depths.pending)),
      figure("Connections", ({ depths }) => count(depths.connections)),
      figure("Unsent", ({ depths }) => bytes(depths.unsent_bytes)),
      figure("Unread mail", ({ depths }) => count(depths.mail)),
    ];
    const key = legend(PHASES.map((phase, color) => ({ name: words(phase), color })));
    return [
      title(
        "Profile",
        `The scheduler has ${plural(shards.length, "shard")}`,
        chip("shard"),
        segments("period", "Period", PERIODS),
      ),
      tiles(all),
      card({ title: "Time and rates", aside: key }, table(phases, shards)),
      h(
        ".pair",
        histogram("Allocation latency", "Grants, by the time from their ask", all.waits, 0),
        histogram("Turns", "Turns of the event loop, by their length", all.turns, 1),
      ),
      card(
        { title: "Depths", note: "What each shard has, and what waits for it" },
        table(depths, shards),
      ),
    ];
  },
};
