// An application's containers as bars in time, grouped by node.

import { logsPath } from "../app/address.js";
import * as api from "../app/api.js";
import { h, render } from "../kit/dom.js";
import { clock, words } from "../kit/format.js";
import { Plot, ink, legend, tipRow } from "../kit/plot.js";
import { scale } from "../kit/scale.js";
import { ending, lasted, shortName } from "./containers.js";
import { tone } from "./controls.js";

/** @typedef {import("../app/types.js").Container} Container */
/** @typedef {{containers: Container[], now: number}} Timeline */

const [MOST_HEIGHT, MOST_NAMED_NODES, AXIS, NAME_CHARS] = [380, 20, 24, 16];
/** @type {Record<string, string>} */
const COLORS = { accent: "c0", good: "done", warn: "c2", bad: "unhealthy", plain: "idle" };

/** @param {string} kind A state, or `master`. */
const colorOf = (kind) => (kind === "master" ? kind : COLORS[tone(kind)]);

/** Puts each of a node's containers in the first lane that is free. @param {Container[]} own @param {number} now */
function pack(own, now) {
  /** @type {number[]} */
  const ends = [];
  const sorted = own.toSorted((a, b) => (a.started_ms ?? 0) - (b.started_ms ?? 0));
  const bars = sorted.map((container) => {
    const free = ends.findIndex((end) => end <= (container.started_ms ?? 0));
    const lane = free < 0 ? ends.length : free;
    ends[lane] = container.finished_ms ?? now + 1;
    return { container, lane };
  });
  return { bars, lanes: ends.length };
}

/** @extends {Plot<Timeline>} */
class TimelinePlot extends Plot {
  /** @param {Timeline} timeline @returns {import("../kit/plot.js").Picker} */
  draw({ containers, now }) {
    const nodes = [...Map.groupBy(containers, ({ node }) => node)]
      .sort(([a], [b]) => a.length - b.length || a.localeCompare(b))
      .map(([name, own]) => ({ name, ...pack(own, now) }));
    const isNamed = nodes.length <= MOST_NAMED_NODES;
    const lanes = nodes.reduce((sum, node) => sum + node.lanes, 0);
    const pitch = Math.min(14, MOST_HEIGHT / lanes);
    const thickness = pitch > 3 ? pitch - Math.ceil(pitch / 6) : Math.max(pitch, 0.6);
    const longest = Math.min(NAME_CHARS, Math.max(...nodes.map(({ name }) => name.length)));
    const [width, left] = [this.width, isNamed ? longest * 6.4 + 14 : 0];
    const times = containers.flatMap((it) => [it.started_ms ?? NaN, it.finished_ms ?? now]);
    const origin = Math.min(...times.filter(Number.isFinite));
    const elapsed = (/** @type {number} */ ms) => (ms - origin) / 1000;
    const x = scale({ unit: "seconds" }, times.map(elapsed), (width - left) / 110, true);
    const toX = (/** @type {number} */ seconds) => left + x.at(seconds) * (width - left - 2);

    let top = 0;
    const bands = nodes.map(({ name, bars, lanes }) => {
      const [from, height] = [top, isNamed ? Math.max(20, lanes * pitch + 8) : lanes * pitch];
      top += height;
      const first = from + (height - lanes * pitch + pitch - thickness) / 2;
      const boxes = bars.map(({ container, lane }) => {
        const [start, end] = [container.started_ms ?? 0, container.finished_ms ?? now]
          .map(elapsed)
          .map(toX);
        const box = {
          x: start,
          y: first + lane * pitch,
          width: Math.max(2, end - start - 1),
          height: thickness,
        };
        return { container, box: { ...box, rx: Math.min(2.5, thickness / 3) } };
      });
      const text = name.length > NAME_CHARS ? `${name.slice(0, NAME_CHARS - 1)}…` : name;
      const label = [
        h("text", { x: 0, y: from + height / 2 + 4 }, text),
        h("path.rule", { d: `M0 ${Math.round(top) + 0.5}H${width}` }),
      ];
      return { boxes, label: isNamed && label };
    });
    const bars = bands.flatMap(({ boxes }) => boxes);
    const ticks = x.ticks.map(({ value, text }) => [
      h("path.rule", { d: `M${Math.round(toX(value)) + 0.5} 0V${top}` }),
      h("text.middle", { x: Math.max(4, Math.min(width - 30, toX(value))), y: top + 18 }, text),
    ]);
    const rects = bars.map(({ container: { state, is_master }, box }) =>
      h("rect", { ...box, style: { fill: ink(colorOf(is_master ? "master" : state)) } }),
    );
    const layers = [ticks, bands.map(({ label }) => label), rects].map((layer) => h("g", layer));
    render(this.sheet, h("svg", { width, height: top + AXIS, "aria-hidden": "true" }, layers));

    return {
      items: bars.length,
      itemAt: (x, y) =>
        bars.findIndex(
          ({ box }) =>
            x >= box.x - 1 &&
            x <= box.x + box.width + 1 &&
            y >= box.y - 1 &&
            y <= box.y + box.height + 1,
        ),
      describe: (item) => {
        const { container, box } = bars[item];
        const body = [
          h("strong", shortName(container.id), container.is_master && " · master"),
          tipRow("State", words(container.state)),
          tipRow("Node", container.node),
          tipRow(
            "Started",
            container.started_ms ? clock(container.started_ms) : "Before the restart",
          ),
          tipRow("Time", lasted(container)),
          container.exit && h("p", ending(container).slice(0, 200)),
        ];
        return {
          x: box.x + Math.min(box.width, 120) / 2,
          y: box.y + box.height + 6,
          body,
          href: logsPath(container.id),
        };
      },
      highlight: (item) => h("svg.over", { width, height: top }, h("rect", bars[item].box)),
    };
  }
}
customElements.define("timeline-plot", TimelinePlot);

/** @param {Container[]} containers */
export const timeline = (containers) =>
  h("timeline-plot", { spec: { containers, now: api.now() }, "aria-label": "Containers in time" });

/** @param {Container[]} containers */
export function timelineKey(containers) {
  const kinds = new Set(containers.map(({ state, is_master }) => (is_master ? "master" : state)));
  return legend([...kinds].sort().map((kind) => ({ name: words(kind), color: colorOf(kind) })));
}
