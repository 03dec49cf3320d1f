// Every node as a cell among its rack's, on one canvas however many there are.

import { nodePath } from "../app/address.js";
import { h } from "../kit/dom.js";
import { words } from "../kit/format.js";
import { Plot, tipRow } from "../kit/plot.js";

/** @typedef {[name: string, state: string, percent: number, reason: string]} Cell */
/** @typedef {{racks: {name: string, nodes: Cell[]}[], measure: string}} HeatMap */

const [LABEL, GUTTER] = [20, 14];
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
  const deep = Math.min(5, Math.max(1, Math.round(Math.sqrt(total / racks.length / (label ? 2.5 : 1)))));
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
  const stretch = Math.min(side > 40 ? 2.4 : side > 11 ? 1.25 : 1, width / right);
  for (const placed of [...cells, ...labels]) placed.x = Math.round(placed.x * stretch);
  for (const label of labels) label.room *= stretch;
  return { side, breadth: Math.floor(pitch * stretch) - (pitch - side), cells, labels, height: bottom };
}

/** The end of a name, which tells it from its like. @param {CanvasRenderingContext2D} pen @param {string} text @param {number} room */
function fitted(pen, text, room) {
  let rest = text.slice(-80);
  while (rest && pen.measureText(rest === text ? text : `…${rest}`).width > room)
    rest = rest.slice(1);
  return rest === text ? text : `…${rest}`;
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
    const [soft, text, surface] = ["soft", "text", "surface"].map((name) =>
      this.#resolve(`var(--${name})`),
    );

    pen.font = `500 ${side > 11 ? 12 : 10.5}px ${fontFamily}`;
    pen.fillStyle = soft;
    for (const { text, x, y, room } of labels) pen.fillText(fitted(pen, text, room + 6), x, y);

    const colorOf = (/** @type {Cell} */ [, state, percent]) =>
      state === "running"
        ? `color-mix(in oklab, var(--heat) ${percent && 5 * Math.ceil(1 + percent * 0.19)}%, var(--cold))`
        : `var(--${state})`;
    pen.textAlign = "center";
    for (const [color, alike] of Map.groupBy(cells, ({ node }) => colorOf(node))) {
      const fill = this.#resolve(color);
      for (const { x, y, node } of alike) {
        const [name, state, percent] = node;
        pen.fillStyle = fill;
        if (side < 17) {
          pen.fillRect(x, y, breadth, side);
          continue;
        }
        pen.beginPath();
        pen.roundRect(x, y, breadth, side, Math.min(7, side / 5));
        pen.fill();
        if (side < 26) continue;
        // Large cells say in signs what small ones say in colour alone.
        const sign =
          state === "running"
            ? `${percent}${side > 26 ? "%" : ""}`
            : state.startsWith("drain")
              ? "↓"
              : state === "unhealthy"
                ? "!"
                : "×";
        pen.fillStyle = state === "running" ? (percent < 60 ? text : surface) : surface;
        pen.font = `600 ${side > 40 ? 14 : 10.5}px ${fontFamily}`;
        pen.fillText(
          side > 40 && state !== "running" ? words(state) : sign,
          x + breadth / 2,
          y + side / 2 + (side > 40 ? -1 : 4),
          breadth - 4,
        );
        pen.font = `11px ${fontFamily}`;
        if (side > 40)
          pen.fillText(
            fitted(pen, name.split(".")[0], breadth - 8),
            x + breadth / 2,
            y + side / 2 + 15,
          );
      }
    }

    return {
      items: cells.length,
      itemAt: (x, y) =>
        cells.findIndex(
          (cell) =>
            x >= cell.x && x <= cell.x + breadth + 1 && y >= cell.y && y <= cell.y + side + 1,
        ),
      describe: (item) => {
        const {
          x,
          y,
          rack,
          node: [name, state, percent, reason],
        } = cells[item];
        const rows = [
          tipRow("Rack", rack),
          tipRow("State", words(state)),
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
