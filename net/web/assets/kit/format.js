// Numbers, amounts and times as people read them.

/** @typedef {keyof typeof UNITS} Unit */

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, notation: "compact" });
/** @type {Intl.DateTimeFormatOptions} */
const MINUTES = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const minutes = new Intl.DateTimeFormat("en", MINUTES);
const seconds = new Intl.DateTimeFormat("en", { ...MINUTES, second: "2-digit" });
const day = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", year: "numeric" });

/** An exact count. @param {number} n */
export const count = (n) => whole.format(n);

/** A measure, to about three digits. @param {number} n */
export const number = (n) => (n >= 1e4 ? compact : n >= 100 ? whole : short).format(n);

/** @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** Only all is 100%, and only nothing is 0%. @param {number} share */
export function percent(share) {
  if (share > 0 && share < 0.01) return share < 0.001 ? "<0.1%" : `${(share * 100).toFixed(1)}%`;
  return `${Math.min(Math.round(share * 100), share < 1 - 1e-6 ? 99 : Infinity)}%`;
}

/** @param {number} n */
export function bytes(n) {
  const power = Math.min(5, Math.floor(Math.log2(Math.max(1, n)) / 10));
  return n
    ? `${number(n / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`
    : "0";
}

/** @param {number} s A length of time, in seconds. */
export function duration(s) {
  if (s <= 0) return "0 s";
  if (s < 0.9995e-6) return `${number(s * 1e9)} ns`;
  if (s < 0.9995e-3) return `${number(s * 1e6)} µs`;
  if (s < 0.9995) return `${number(s * 1e3)} ms`;
  if (s < 10) return `${Number(s.toFixed(1))} s`;
  if (s < 60) return `${Math.floor(s)} s`;
  /** @type {[number, string, number, string]} */
  const [size, name, part, partName] =
    s < 3600 ? [60, "min", 1, "s"] : s < 86400 ? [3600, "h", 60, "min"] : [86400, "d", 3600, "h"];
  const rest = Math.floor((s % size) / part);
  return `${count(Math.floor(s / size))} ${name}${rest ? ` ${rest} ${partName}` : ""}`;
}

/** The time of day. @param {number} ms */
export const clock = (ms, exact = true) => (exact ? seconds : minutes).format(ms);

/** @param {number} ms */
export const date = (ms) => day.format(ms);

/** The date and time. @param {number} ms */
export const moment = (ms) => `${date(ms)}, ${clock(ms)}`;

/** A name from the protocol, such as `timed_out`, as words. @param {string} name */
export const words = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");

/** How each unit of a chart or report is written. */
export const UNITS = {
  count,
  number,
  share: percent,
  bytes,
  seconds: duration,
  rate: (/** @type {number} */ n) => `${number(n)}/s`,
  clock: (/** @type {number} */ ms) => clock(ms),
};
