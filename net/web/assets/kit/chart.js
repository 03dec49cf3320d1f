// Lines, areas and bars against two axes, for the live pages and for reports.

import { h, render } from "./dom.js";
import { UNITS } from "./format.js";
import { Plot, ink, legend, swatch, tipRow } from "./plot.js";
import { scale } from "./scale.js";

/**
 * @typedef {object} Series
 * @property {string} name
 * @property {[number, number | null][]} points Joined in this order. A null leaves a gap.
 * @property {number | string | null} [color]
 * @property {boolean} [dashed]
 */
/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {"lines" | "areas" | "stack" | "points" | "bars"} kind A stack's series share their x.
 * @property {import("./scale.js").Axis} x
 * @property {import("./scale.js").Axis} y
 * @property {Series[]} series
 * @property {number} [height]
 * @property {string} [blank] Shown if nothing is above zero.
 */
/** @typedef {{x: number, y: number, base: number, at: number, value: number}} Dot */

const [TOP, BOTTOM, RIGHT, LETTER] = [8, 24, 6, 6.6];

/** Each point's lower and upper value. @param {Chart} chart */
function levels({ kind, series }) {
  /** @type {number[]} */
  const sums = [];
  return series.map(({ points }) =>
    points.map(([, value], index) => {
      const base = kind === "stack" ? (sums[index] ?? 0) : 0;
      sums[index] = base + (value ?? 0);
      return [base, sums[index]];
    }),
  );
}

/** The stretches between gaps. @param {(Dot | null)[]} dots */
function runs(dots) {
  /** @type {Dot[][]} */
  const all = [[]];
  for (const dot of dots) {
    if (dot) all[all.length - 1].push(dot);
    else all.push([]);
  }
  return all.filter((run) => run.length);
}

/** @param {Dot[]} dots @param {"y" | "base"} side */
const path = (dots, side) => dots.map((dot) => `${dot.x.toFixed(1)} ${dot[side].toFixed(1)}`);

/** @param {Chart["kind"]} kind @param {(Dot | null)[]} dots @param {number} barWidth */
function marks(kind, dots, barWidth) {
  const parts = runs(dots);
  if (kind === "bars") {
    return parts.flat().map(({ x, y, base, value }) => {
      const height = value ? Math.max(1.5, base - y) : 0;
      return h("rect", { x: x - barWidth / 2, y: base - height, width: barWidth, height, rx: 1.5 });
    });
  }
  const line = parts.map((run) => `M${path(run, "y").join("L")}h0`).join("");
  const outline = (/** @type {Dot[]} */ run) => [...path(run, "y"), ...path(run, "base").reverse()];
  const isFilled = kind === "areas" || kind === "stack";
  return [
    isFilled && h("path.area", { d: parts.map((run) => `M${outline(run).join("L")}Z`).join("") }),
    h("path.line", { d: line }),
    (kind === "points" ? parts : parts.filter((run) => run.length === 1))
      .flat()
      .map(({ x, y }) =>
        h("circle", { cx: x, cy: y, r: kind !== "points" ? 1.5 : dots.length > 40 ? 2 : 3.5 }),
      ),
  ];
}

/** @extends {Plot<Chart>} */
class ChartPlot extends Plot {
  /** @param {Chart} chart @returns {import("./plot.js").Picker} */
  draw(chart) {
    const { kind, series } = chart;
    const [width, height] = [this.width, chart.height ?? 220];
    const floor = height - BOTTOM - (chart.x.label ? 18 : 0);
    const heights = levels(chart);
    const tops = heights.flatMap((all) => all.map(([, top]) => top));
    const isBlank = !tops.some((top) => top > 0);
    const y = scale(chart.y, tops, Math.min(5, floor / 36));
    const left = Math.max(...y.ticks.map(({ text }) => text.length), 4) * LETTER + 10;
    const xs = [...new Set(series.flatMap(({ points }) => points.map(([at]) => at)))];
    xs.sort((a, b) => a - b);
    const x = scale(chart.x, xs, (width - left) / 90, kind !== "points");
    const slot = kind === "bars" ? (width - left - RIGHT) / Math.max(1, xs.length) : 0;
    const toX = (/** @type {number} */ at) =>
      left + slot / 2 + x.at(at) * (width - left - RIGHT - slot);
    const toY = (/** @type {number} */ value) => floor - y.at(value) * (floor - TOP);

    const dots = series.map(({ points }, which) =>
      points.map(([at, value], index) => {
        const [base, top] = heights[which][index];
        return value === null ? null : { x: toX(at), y: toY(top), base: toY(base), at, value };
      }),
    );
    const colors = series.map(({ color }, which) => color ?? which);
    const drawn = dots.map((own, which) => {
      const props = {
        class: series[which].dashed && "dashed",
        style: { "--ink": ink(colors[which]) },
      };
      return h(
        `g.series.${kind}`,
        props,
        marks(series[which].dashed ? "lines" : kind, own, slot * 0.8),
      );
    });
    const grid = y.ticks.map(({ value, text }) => [
      h("path.rule", { d: `M${left} ${Math.round(toY(value)) + 0.5}H${width}` }),
      h("text.end", { x: left - 8, y: toY(value) + 4 }, text),
    ]);
    const labels = x.ticks.map(({ value, text }) => {
      const at = Math.min(toX(value), width - (text.length * LETTER) / 2);
      return h("text.middle", { x: at, y: floor + 18 }, text);
    });
    const middle = (left + width) / 2;
    const note = isBlank && h("text.blank.middle", { x: middle, y: floor * 0.45 }, chart.blank);
    const caption = h("text.middle", { x: middle, y: height - 3 }, chart.x.label);
    const all = [h("g", grid), h("g", labels), drawn, note, caption];
    render(this.sheet, h("svg", { width, height, "aria-hidden": "true" }, all));

    /** @param {number} item */
    const dotsAt = (item) =>
      dots.flatMap((own, which) => {
        const dot = own.find((dot) => dot?.at === xs[item]);
        return dot ? [{ ...dot, name: series[which].name, color: colors[which] }] : [];
      });
    return {
      items: xs.length,
      itemAt: (pointer) => {
        const far = xs.map((at) => Math.abs(toX(at) - pointer));
        return far.reduce((best, own, item) => (best < 0 || own < far[best] ? item : best), -1);
      },
      describe: (item) => {
        const rows = dotsAt(item).map(({ name, color, value }) =>
          tipRow([swatch(color), name], UNITS[chart.y.unit](value)),
        );
        const body = [h("strong", UNITS[chart.x.unit](xs[item])), rows];
        return { x: toX(xs[item]), y: TOP, body };
      },
      highlight: (item) => {
        const rings = dotsAt(item).map(({ x, y, color }) =>
          h("circle", { cx: x, cy: y, r: 4, style: { "--ink": ink(color) } }),
        );
        const hair = h("path.hair", { d: `M${toX(xs[item])} ${TOP}V${floor}` });
        return h("svg.over", { width, height }, hair, rings);
      },
    };
  }
}
customElements.define("chart-plot", ChartPlot);

/** A chart in a card. @param {Chart} spec @param {string} [note] What it measures. */
export function chart(spec, note) {
  const entries = spec.series.map(({ name, color }, which) => ({ name, color: color ?? which }));
  return h(
    "section.card",
    h(
      "header",
      h("div", h("h2", spec.title), note && h("p", note)),
      entries.length > 1 && legend(entries),
    ),
    h(".body", h("chart-plot", { spec, "aria-label": spec.title })),
  );
}
