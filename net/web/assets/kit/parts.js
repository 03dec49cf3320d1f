// The pieces from which pages and reports are put together.

import { h } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */

/**
 * @param {{title: string, note?: Child, aside?: Child}} head
 * @param {Child[]} content
 */
export function card({ title, note, aside }, ...content) {
  const heading = h("div", h("h2", title), note && h("p", note));
  return h("section.card", h("header", heading, aside), content);
}

/** One figure. @param {{label: string, value: Child, note?: Child, href?: string}} figure */
export function tile({ label, value, note, href }) {
  const parts = [h(".label", label), h(".value", value), h(".note", note)];
  return h(href ? "a.tile" : ".tile", { href }, parts);
}

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} name
 * @property {(row: Row) => Child} cell
 * @property {string} [class] `number` aligns right, and `extra` and `minor` give way when room is short.
 */

/**
 * @template Row
 * @param {(Column<Row> | false)[]} columns
 * @param {Row[]} rows
 */
export function table(columns, rows) {
  const shown = columns.filter((column) => column !== false);
  const head = shown.map((column) => h("th", { class: column.class, scope: "col" }, column.name));
  const body = rows.map((row) => {
    const cells = shown.map((column) => h("td", { class: column.class }, column.cell(row)));
    return h("tr", cells);
  });
  const whole = h("table", h("thead", h("tr", head)), h("tbody", body));
  return h(".table", whole);
}
