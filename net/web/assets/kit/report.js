// Draws a report from the JSON in its own page. `src/report.rs` has the same types.

import { chart } from "./chart.js";
import { h, render } from "./dom.js";
import { card, table, tile } from "./parts.js";

/** @typedef {{title: string, columns: string[], rows: string[][]}} Table */
/**
 * @typedef {object} Section
 * @property {string} title
 * @property {string} note
 * @property {{label: string, value: string, note: string}[]} figures
 * @property {(import("./chart.js").Chart & {note: string})[]} charts
 * @property {Table[]} tables
 */

/** @param {Table} spec */
function tableCard({ title, columns, rows }) {
  const all = columns.map((name, at) => ({
    name,
    cell: (/** @type {string[]} */ row) => row[at],
    class: at ? "number" : undefined,
  }));
  return card({ title }, table(all, rows));
}

/** @param {Section} spec */
function section({ title, note, figures, charts, tables }) {
  const drawn = charts.map((spec) => chart({ ...spec, height: 280 }, spec.note));
  return [
    title && h("header.part", h("h2", title), note && h("p", note)),
    figures.length > 0 && h(".tiles", figures.map(tile)),
    charts.length > 0 && h(".pair", drawn),
    tables.map(tableCard),
  ];
}

/** @type {{title: string, note: string, sections: Section[]}} */
const report = JSON.parse(document.getElementById("report")?.textContent ?? "");
document.title = report.title;
const masthead = h("div", h("h1", report.title), h("p", report.note));
const page = h("main.page", h("header.title", masthead), report.sections.map(section));
render(document.body, page);
