// Sums of the cluster's totals, and amounts of its resources.

import { bytes, number, words } from "../kit/format.js";

/** @typedef {import("../app/types.js").Totals} Totals */

export const ACTIVE = ["accepted", "running", "finishing"];

/** @param {Record<string, number>} counts @param {string[]} keys */
export const sum = (counts, keys = Object.keys(counts)) =>
  keys.reduce((total, key) => total + (counts[key] ?? 0), 0);

/** @param {Totals} totals */
export const activeApps = ({ apps }) => sum(apps, ACTIVE);

/** @param {Totals} totals */
export const joinedNodes = ({ nodes }) => sum(nodes, ["running", "unhealthy", "draining"]);

/**
 * @typedef {object} Resource
 * @property {number} at Its place in a size.
 * @property {string} key As it is in an address.
 * @property {string} name
 * @property {(amount: number) => string} show
 */

/** @param {string} noun */
const thousandths = (noun) => (/** @type {number} */ n) =>
  `${number(n / 1000)} ${noun}${n === 1000 ? "" : "s"}`;

/** Memory, CPU, and the named resources that some node has. @param {Totals} totals @returns {Resource[]} */
export function resources(totals) {
  const named = totals.resources.map((key, at) =>
    key === "gpu"
      ? { at: at + 2, key, name: "GPU", show: thousandths("GPU") }
      : {
          at: at + 2,
          key,
          name: words(key),
          show: (/** @type {number} */ n) => `${number(n)} ${key}`,
        },
  );
  return [
    { at: 0, key: "memory", name: "Memory", show: (mib) => (mib ? bytes(mib * 2 ** 20) : "0 MiB") },
    { at: 1, key: "cpu", name: "CPU", show: thousandths("core") },
    ...named.filter(({ at }) => totals.capacity[at] > 0),
  ];
}

/** Such as `4 GiB, 2 cores`. @param {number[]} size @param {Totals} totals */
export function describe(size, totals) {
  const held = resources(totals).filter(({ at }) => !at || size[at] > 0);
  return held.map(({ at, show }) => show(size[at])).join(", ");
}

/** @param {number} part @param {number} whole */
export const share = (part, whole) => (whole > 0 ? part / whole : 0);
