// Every node as a cell among its rack's, on one canvas however many there are.

import { nodePath } from "../app/address.js";
import { h } from "../kit/dom.js";
import { words } from "../kit/format.js";
import { Plot, tipRow } from "../kit/plot.js";

/** @typedef {[name: string, state: string, percent: number, reason: string]} Cell */
/** @typedef {{racks: {name: string, nodes: Cell[]}[], measure: string}} HeatMap */

const [LABEL, GUTTER] = [20, 14];
/** The sides from which a cell has round corners, a caption, and its node's name. */
const [ROUNDED, CAPTIONED, NAMED] = [17, 26, 52];
/** @type {Record<string, string>} */
const SIGNS = { unhealthy: "!", draining: "↓", drained: "↓" };
/** The most nodes for which cells have each side, in pixels. */
const SIDES = [
  [48, 52],
  [96, 40],
  [256, 26],
  [1024, 17],
  [4096, 11],
  [Infinity, 7],
];

/** Where each rack's label and each node's cell goes. @param {HeatMap["racks"]} racks @param {number} width */
function layOut(racks, width) {
  const total = racks.reduce((sum, rack) => sum + rack.nodes.length, 0);
  const side = SIDES.find(([most]) => total <= most)?.[1] ?? 7;
  const pitch = side + Math.min(4, Math.ceil(side / 10));
  // Racks too many to name would leave no room for their nodes.
  const [label, gutter, least] = racks.length > 300 ? [0, 4, 0] : [LABEL, GUTTER, 64];
  const deep = Math.min(
    5,
    Math.max(1, Math.round(Math.sqrt(total / racks.length / (label ? 2.5 : 1)))),
  );
  const cells = [];
  const labels = [];
  let [x, y, bottom] = [0, 0, 0];
  for (const rack of racks) {
    const wanted = Math.ceil(rack.nodes.length / (total <= 8 ? 1 : deep));
    const across = Math.max(1, Math.min(wanted, Math.floor(width / pitch)));
    const room = Math.max(least, across * pitch);
    if (x && x + room > width) [x, y] = [0, bottom + Math.min(gutter, side)];
    if (label) labels.push({ text: rack.name, x, y: y + 12, room });
    for (const [at, node] of rack.nodes.entries()) {
      const top = y + label + Math.floor(at / across) * pitch;
      cells.push({ x: x + (at % across) * pitch, y: top, node, rack: rack.name });
      bottom = Math.max(bottom, top + pitch);
    }
    x += room + gutter;
  }
  // Large cells widen to fill the card, and so have room for names.
  const right = cells.reduce((most, cell) => Math.max(most, cell.x + pitch), 1);
  const stretch = Math.min(side >= NAMED ? 2.4 : side >= ROUNDED ? 1.25 : 1, width / right);
  for (const placed of [...cells, ...labels]) placed.x = Math.round(placed.x * stretch);
  for (const label of labels) label.room *= stretch;
  return {
    side,
    breadth: Math.floor(pitch * stretch) - (pitch - side),
    cells,
    labels,
    height: bottom,
  };
}

/** The end of a name, which tells it from its like. @param {CanvasRenderingContext2D} pen @param {string} text @param {number} room */
function fitted(pen, text, room) {
  let rest = text.slice(-80);
  while (rest && pen.measureText(rest === text ? text : `…${rest}`).width > room)
    rest = rest.slice(1);
  return rest === text ? text : `…${rest}`;
}

/** Loads fall into twenty shades, and none but 0 into the palest. @param {Cell} node */
function colorOf([, state, percent]) {
  const heat = percent && 5 * Math.ceil(1 + percent * 0.19);
  const shade = `color-mix(in oklab, var(--heat) ${Math.min(100, heat)}%, var(--cold))`;
  return state === "running" ? shade : `var(--${state})`;
}

/** @param {number} x @param {number} y @param {number} breadth @param {number} side */
function rounded(x, y, breadth, side) {
  const path = new Path2D();
  path.roundRect(x, y, breadth, side, Math.min(7, side / 5));
  return path;
}

/**
 * Says in a large cell what a small one says in colour alone.
 * @param {CanvasRenderingContext2D} pen @param {Cell} node
 * @param {{x: number, y: number, side: number, breadth: number}} middle @param {string} family
 */
function caption(pen, [name, state, percent], { x, y, side, breadth }, family) {
  const isNamed = side >= NAMED;
  const sign = isNamed ? words(state) : (SIGNS[state] ?? "×");
  const text = state === "running" ? `${percent}${side > CAPTIONED ? "%" : ""}` : sign;
  Object.assign(pen, { textAlign: "center", font: `600 ${isNamed ? 14 : 10.5}px ${family}` });
  pen.fillText(text, x, y + (isNamed ? -1 : 4), breadth - 4);
  pen.font = `11px ${family}`;
  if (isNamed) pen.fillText(fitted(pen, name.split(".")[0], breadth - 8), x, y + 15);
}

/** @extends {Plot<HeatMap>} */
class HeatMapPlot extends Plot {
  #canvas = document.createElement("canvas");

  /** A canvas knows no style sheet, so each colour is resolved on an element. @param {string} color */
  #resolve(color) {
    this.#canvas.style.color = color;
    return getComputedStyle(this.#canvas).color;
  }

  /** @param {HeatMap} map @returns {import("../kit/plot.js").Picker} */
  draw({ racks, measure }) {
    const [canvas, width] = [this.#canvas, this.width];
    const { side, breadth, cells, labels, height } = layOut(racks, width);
    if (!canvas.parentNode) this.sheet.append(canvas);
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    canvas.style.width = `${width}px`;
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    pen.scale(devicePixelRatio, devicePixelRatio);
    const { fontFamily } = getComputedStyle(this);
    pen.font = `500 ${side > 11 ? 12 : 10.5}px ${fontFamily}`;
    pen.fillStyle = this.#resolve("var(--soft)");
    for (const { text, x, y, room } of labels) pen.fillText(fitted(pen, text, room + 6), x, y);

    for (const [color, alike] of Map.groupBy(cells, ({ node }) => colorOf(node))) {
      pen.fillStyle = this.#resolve(color);
      for (const { x, y } of alike) {
        if (side < ROUNDED) pen.fillRect(x, y, breadth, side);
        else pen.fill(rounded(x, y, breadth, side));
      }
    }
    for (const { x, y, node } of side < CAPTIONED ? [] : cells) {
      const isPale = node[1] === "running" && node[2] < 72;
      pen.fillStyle = this.#resolve(isPale ? "var(--text)" : "var(--surface)");
      caption(pen, node, { x: x + breadth / 2, y: y + side / 2, side, breadth }, fontFamily);
    }

    return {
      items: cells.length,
      itemAt: (x, y) =>
        cells.findIndex(
          (cell) =>
            x >= cell.x && x <= cell.x + breadth + 1 && y >= cell.y && y <= cell.y + side + 1,
        ),
      describe: (item) => {
        const { x, y, rack, node } = cells[item];
        const [name, state, percent, reason] = node;
        const rows = [
          tipRow("Rack", rack),
          tipRow("State", state === "running" ? "Healthy" : words(state)),
          tipRow(measure, `${percent}%`),
        ];
        const body = [h("strong", name), rows, reason && h("p", reason)];
        return { x: x + breadth / 2, y: y + side, body, href: nodePath(name) };
      },
      highlight: (item) => {
        const { x, y } = cells[item];
        const ring = {
          x: x - 1,
          y: y - 1,
          width: breadth + 2,
          height: side + 2,
          rx: Math.min(8, side / 4),
        };
        return h("svg.over", { width, height }, h("rect", ring));
      },
    };
  }
}
customElements.define("heat-map", HeatMapPlot);

/** @param {HeatMap} spec */
export const heatMap = (spec) => h("heat-map", { spec, "aria-label": "Nodes by rack" });
