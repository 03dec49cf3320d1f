// Line drawings on a grid of 16.

import { h } from "../kit/dom.js";

/** @param {number} x @param {number} y @param {number} r */
const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
/** @param {number} x @param {number} y @param {number} width @param {number} height */
const box = (x, y, width, height) =>
  `M${x + 1} ${y}h${width - 2}q1 0 1 1v${height - 2}q0 1-1 1h${2 - width}q-1 0-1-1v${2 - height}q0-1 1-1`;

/** @type {Record<string, string>} */
const PATHS = {
  overview:
    box(2, 2, 4.7, 7) + box(9.3, 2, 4.7, 3) + box(2, 11.5, 4.7, 2.5) + box(9.3, 7.5, 4.7, 6.5),
  apps: "M8 1.8l5.6 3v6.4L8 14.2l-5.6-3V4.8zM2.6 5L8 8l5.4-3M8 8v6",
  queues: `${box(2, 2, 6, 3)}M4.5 5v6.5q0 1 1 1H8M4.5 8.3H8M10.5 8.3H14M10.5 12.5H14`,
  nodes: `${box(2, 2.5, 12, 4.5)}${box(2, 9, 12, 4.5)}M4.6 4.75h.1M4.6 11.25h.1`,
  profile: "M1.5 8.5h2.7l2-5.5 3.4 10 2-4.5h2.9",
  system: `${box(2, 2.5, 12, 8.5)}M5.5 13.7h5`,
  light: `${ring(8, 8, 2.7)}M8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7`,
  dark: "M13.6 9.4A5.8 5.8 0 1 1 6.6 2.4a4.95 4.95 0 0 0 7 7",
  leave: "M6 2.5H3.5q-1 0-1 1v9q0 1 1 1H6M6.5 8h7M10.8 5l3 3-3 3",
  search: `${ring(7, 7, 4.5)}M10.4 10.4l3.3 3.3`,
  open: "M9.5 2.5h4v4M13.3 2.7L7.5 8.5M6.5 3.5h-3q-1 0-1 1v8q0 1 1 1h8q1 0 1-1v-3",
  stop: box(3.5, 3.5, 9, 9),
  copy: `${box(5.5, 5.5, 8, 8)}M10.5 3.2q-.2-.7-1-.7h-6q-1 0-1 1v6q0 .8.7 1`,
  check: "M3 8.5l3.3 3.3L13 4.5",
  close: "M4 4l8 8M12 4l-8 8",
  chevron: "M6 3.5L10.5 8 6 12.5",
  down: "M8 2.5v10M4 9l4 4 4-4",
  download: "M8 2.5v7.5M4.8 7L8 10.2 11.2 7M3 13.5h10",
  wrap: "M2.5 3.5h11M2.5 7.5H11a2.5 2.5 0 0 1 0 5H8M9.5 10.8l-1.7 1.7 1.7 1.7M2.5 12.5H5",
  logs: "M3 4.5L6.5 8 3 11.5M8.5 12H13",
  clock: `${ring(8, 8, 6)}M8 4.8V8l2.2 1.4`,
  info: `${ring(8, 8, 6)}M8 7.5V11M8 5.1v.1`,
  warning: "M7.1 2.8q.9-1.2 1.8 0l5.4 9.4q.5 1.3-.9 1.3H2.6q-1.4 0-.9-1.3zM8 6v3M8 11.2v.1",
  lock: `${box(3, 7, 10, 7)}M5.3 7V4.7a2.7 2.7 0 0 1 5.4 0V7`,
  unplugged: "M5.8 1.8v3M10.2 1.8v3M3.8 4.8h8.4V7a4.2 4.2 0 0 1-8.4 0zM8 11.2v3",
};

/** @param {string} name */
export function icon(name) {
  const props = { viewBox: "0 0 16 16", "aria-hidden": "true" };
  return h("svg.icon", props, h("path", { d: PATHS[name] }));
}
