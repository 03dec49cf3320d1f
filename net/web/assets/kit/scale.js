// An axis: where each value falls, and which round values to label.

import { UNITS, clock } from "./format.js";

/**
 * @typedef {object} Axis
 * @property {import("./format.js").Unit} unit
 * @property {string} [label]
 * @property {boolean} [log]
 * @property {number | null} [min] It reaches at least this low,
 * @property {number | null} [max] and this high.
 */
/** @typedef {{at: (value: number) => number, ticks: {value: number, text: string}[]}} Scale */

const ROUND_SECONDS = [1, 2, 5, 10, 15, 30].flatMap((n) => [n, n * 60]);
ROUND_SECONDS.push(...[1, 2, 3, 6, 12, 24].map((hours) => hours * 3600));
ROUND_SECONDS.sort((a, b) => a - b);

/** The least round number that is `least` or more. @param {number} least */
function decimalStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return ([1, 2, 2.5, 5].find((n) => n * power >= least * 0.999) ?? 10) * power;
}

/** @param {Axis["unit"]} unit @param {number} least @returns {number} */
function roundStep(unit, least) {
  if (unit === "clock") return roundStep("seconds", Math.max(1, least / 1000)) * 1000;
  if (unit === "bytes") return 2 ** Math.ceil(Math.log2(Math.max(1, least)));
  if (unit === "count") return Math.floor(decimalStep(Math.max(1, least)));
  if (unit !== "seconds" || least < 1) return decimalStep(least);
  return (
    ROUND_SECONDS.find((step) => step >= least) ?? Math.ceil(decimalStep(least / 86400)) * 86400
  );
}

/** @param {Axis} axis @param {number} value @param {number} step */
function label({ unit, log }, value, step) {
  if (unit === "clock") return clock(value, step < 60_000);
  // No power of ten is a round number of minutes.
  if (unit === "seconds" && log && value > 1) return `${UNITS.number(value)} s`;
  return value ? UNITS[unit](value) : "0";
}

/**
 * Maps values to 0..1, with about `room` ticks. If `snug`, its ends are not rounded out to ticks.
 * @param {Axis} axis @param {number[]} values @param {number} room
 * @returns {Scale}
 */
export function scale(axis, values, room, snug = false) {
  const known = [...values, axis.min ?? NaN, axis.max ?? NaN].filter(Number.isFinite);
  const warp = axis.log ? Math.log10 : Number;
  const warped = (axis.log ? known.filter((value) => value > 0) : known).map(warp);
  let low = warped.reduce((a, b) => Math.min(a, b), snug || axis.log ? (warped[0] ?? 0) : 0);
  let high = warped.reduce((a, b) => Math.max(a, b), low);
  if (high === low) high += 1;

  const least = (high - low) / Math.max(1, room);
  const step = axis.log ? Math.ceil(least) : roundStep(axis.unit, least);
  if (!snug) [low, high] = [Math.floor(low / step) * step, Math.ceil(high / step - 1e-9) * step];
  // Times of day are round in the viewer's zone.
  const shift = axis.unit === "clock" ? new Date(low).getTimezoneOffset() * 60_000 : 0;
  const ticks = [];
  for (let n = Math.ceil((low - shift) / step - 1e-9); n <= (high - shift) / step + 1e-9; n++) {
    const value = axis.log ? 10 ** (n * step) : n * step + shift || 0;
    ticks.push({ value, text: label(axis, value, step) });
  }
  return { at: (value) => Math.max(0, (warp(value) - low) / (high - low)), ticks };
}
