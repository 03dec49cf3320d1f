// Small things that many pages use.

import { go, here, query } from "../app/address.js";
import { h } from "../kit/dom.js";
import { clock, date, moment, number, percent, words } from "../kit/format.js";
import { tile } from "../kit/parts.js";
import { ink } from "../kit/plot.js";
import { resources, share } from "./counts.js";
import { icon } from "./icon.js";

/** @typedef {import("../kit/dom.js").Child} Child */

export const DASH = h("span.none", "–");

/** @type {Record<string, string[]>} */
const TONES = {
  accent: ["running", "finishing", "launched"],
  good: ["succeeded", "finished", "healthy"],
  warn: ["accepted", "scheduled", "waiting", "stopping", "draining", "drained", "preempted"],
  bad: ["failed", "timed_out", "unhealthy", "lost", "out_of_memory", "node_lost"],
};

/** The colour of a state. @param {string} state */
export const tone = (state) =>
  Object.keys(TONES).find((key) => TONES[key].includes(state)) ?? "plain";

/** @param {string} state */
export const pill = (state, text = words(state)) => h("span.pill", { class: tone(state) }, text);

/** Somebody's text, on one line. @param {string} text */
export const clip = (text) => h("bdi.clip", { title: text }, text);

/** The time of day, or the date unless that is today. @param {number | null} ms */
export function when(ms) {
  if (!ms) return DASH;
  return h("span", { title: moment(ms) }, date(ms) === date(Date.now()) ? clock(ms) : date(ms));
}

/** @param {number} part From 0 to 1. @param {number | string} color */
export function meter(part, color) {
  const style = { "--part": `${Math.min(1, part) * 100}%`, "--ink": ink(color) };
  return h("span.meter", { style, class: part > 0 && "some", "aria-hidden": "true" });
}

/** A meter with its figure. @param {number} part @param {number | string} color */
export const gauge = (part, color) => h("span.gauge", meter(part, color), h("span", percent(part)));

/**
 * A tile for each resource.
 * @param {{used: number[], capacity: number[]}} load @param {import("../app/types.js").Totals} totals
 */
export function loadTiles({ used, capacity }, totals) {
  const offered = resources(totals).filter(({ at }) => at < 2 || capacity[at] > 0);
  return offered.map(({ at, name, show }) => {
    const part = share(used[at], capacity[at]);
    const [held, all] = [show(used[at]), show(capacity[at])];
    const [figure, unit] = held.split(" ");
    const note = capacity[at]
      ? `${!used[at] || all.includes(unit) ? figure : held} of ${all}`
      : "None on offer";
    return tile({ label: name, value: h(".gauge", percent(part), meter(part, at)), note });
  });
}

/** @param {Child} name @param {Child} note @param {Child[]} tools */
export function title(name, note, ...tools) {
  const text = h("div", h("h1", name), h("p", note));
  return h("header.title", text, h(".tools", tools));
}

/** The way back up. @param {string} href @param {string} name */
export const crumb = (href, name) => h("a.crumb", { href }, icon("chevron"), name);

/** A new search or filter starts at the first page. */
const FIRST_PAGE = { before: null, after: null, page: null };

/**
 * Links that choose one value of a part of the query. The first is the default.
 * @param {string} key @param {string} label
 * @param {{value: string, name: string, count?: number}[]} options
 */
export function segments(key, label, options) {
  const chosen = options.find(({ value }) => value === query()[key]) ?? options[0];
  const links = options.map((option, at) => {
    const href = here({ ...FIRST_PAGE, [key]: at ? option.value : null });
    const count = option.count ? h("small", number(option.count)) : null;
    return h("a", { href, "aria-current": option === chosen && "true" }, option.name, count);
  });
  return h("nav.segments", { "aria-label": label }, links);
}

/** A box whose text is the query's `search`. @param {string} label */
export function searchBox(label) {
  const oninput = (/** @type {{target: HTMLInputElement}} */ { target }) =>
    go(here({ ...FIRST_PAGE, search: target.value }), true);
  const props = { type: "search", placeholder: label, "aria-label": label, spellcheck: "false" };
  const input = h("input.field", {
    ...props,
    maxlength: 200,
    value: query().search ?? "",
    oninput,
  });
  return h("label.search", icon("search"), input, h("kbd", { "aria-hidden": "true" }, "/"));
}

/** A filter that is in force, and the link that lifts it. @param {string} key */
export function chip(key, show = (/** @type {string} */ value) => value) {
  const [value, href] = [query()[key], here({ ...FIRST_PAGE, [key]: null })];
  const props = { href, title: "Remove this filter" };
  return value && h("a.chip", props, words(key), h("b.clip", show(value)), icon("close"));
}

/** @param {Child} note @param {[string, string | false][]} links Each name, with its address if it has one. */
export function pager(note, links) {
  const buttons = links.map(([name, href]) =>
    h("a.button", { href, "aria-disabled": !href && "true" }, name),
  );
  const hasPages = links.some(([, href]) => href);
  return h("footer.pager", h("span", note), hasPages && h(".tools", buttons));
}

/** @param {string} picture @param {string} heading @param {Child} text @param {Child} [action] */
export const empty = (picture, heading, text, action) =>
  h(".empty", icon(picture), h("h2", heading), h("p", text), action);

/** @param {string} color @param {string} picture @param {Child} heading @param {Child[]} body */
export function callout(color, picture, heading, ...body) {
  const text = h("div", h("h2", heading), body);
  return h(`section.callout.${color}`, icon(picture), text);
}

/** Names and values, less those that have none. @param {[string, Child][]} pairs */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  const row = known.map(([name, value]) => h("div", h("dt", name), h("dd", value)));
  return h("dl.facts", row);
}

/** @param {string} text */
export function copyButton(text) {
  const onclick = async (/** @type {{currentTarget: HTMLElement}} */ { currentTarget: button }) => {
    await navigator.clipboard.writeText(text);
    button.classList.add("done");
    setTimeout(() => button.classList.remove("done"), 1500);
  };
  return h("button.quiet.copy", { title: "Copy", onclick }, icon("copy"), icon("check"));
}

/** @param {string} line */
export const command = (line) => h(".command", h("code", line), copyButton(line));
