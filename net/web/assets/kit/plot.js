// What every drawing shares: it fits its box, and a pointer or the arrow keys pick out one item.

import { h, render } from "./dom.js";

/**
 * The items of a drawing, numbered from 0.
 * @typedef {object} Picker
 * @property {number} items
 * @property {(x: number, y: number) => number} itemAt -1 if there is none.
 * @property {(item: number) => {x: number, y: number, body: Child, href?: string}} describe
 * @property {(item: number) => Child} highlight Drawn over the sheet.
 */
/** @typedef {import("./dom.js").Child} Child */

/** @template Spec */
export class Plot extends HTMLElement {
  /** @type {Spec | undefined} */
  #spec;
  #observer = new ResizeObserver(() => this.clientWidth !== this.width && this.redraw());
  #tip = document.createElement("div");
  /** @type {Picker | undefined} */
  #picker;
  #picked = -1;
  /** Holds the drawing. */
  sheet = document.createElement("div");
  width = 0;

  /** @param {Spec} spec */
  set spec(spec) {
    this.#spec = spec;
    // Its width is known only once the rest of the page is there.
    queueMicrotask(() => this.redraw());
  }

  connectedCallback() {
    this.classList.add("plot");
    Object.assign(this, { tabIndex: 0, role: "figure" });
    this.#tip.role = "status";
    this.replaceChildren(this.sheet, this.#tip);
    this.onpointermove = (/** @type {PointerEvent} */ event) => {
      const box = this.getBoundingClientRect();
      this.#pick(this.#picker?.itemAt(event.clientX - box.left, event.clientY - box.top) ?? -1);
    };
    this.onpointerleave = this.onblur = () => this.#pick(-1);
    this.onclick = () => this.#open();
    this.onkeydown = this.#press;
    this.#observer.observe(this);
  }

  disconnectedCallback() {
    this.#observer.disconnect();
  }

  redraw() {
    this.width = this.clientWidth;
    if (!this.#spec || !this.width) return;
    this.#picker = this.draw(this.#spec);
    this.#pick(this.#picked < (this.#picker?.items ?? 0) ? this.#picked : -1);
  }

  /** Draws on the sheet. @param {Spec} _spec @returns {Picker | undefined} */
  draw(_spec) {
    return undefined;
  }

  /** @param {number} item */
  #pick(item) {
    this.#picked = item;
    const pick = item < 0 ? undefined : this.#picker?.describe(item);
    this.classList.toggle("leads", Boolean(pick?.href));
    render(this.#tip, pick && [this.#picker?.highlight(item), h(".tip", pick.body)]);
    const tip = this.#tip.lastElementChild;
    if (!pick || !(tip instanceof HTMLElement)) return;
    const [right, left] = [pick.x + 14, pick.x - 14 - tip.offsetWidth];
    const x = right + tip.offsetWidth <= this.width ? right : Math.max(0, left);
    tip.style.translate = `${x}px ${Math.min(pick.y, this.clientHeight - tip.offsetHeight)}px`;
  }

  #open() {
    const href = this.#picked >= 0 && this.#picker?.describe(this.#picked).href;
    if (href) this.dispatchEvent(new CustomEvent("follow", { bubbles: true, detail: href }));
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event.key === "Enter") return this.#open();
    const [at, last] = [this.#picked, (this.#picker?.items ?? 0) - 1];
    const leap = Math.ceil(last / 20);
    const next = {
      ArrowRight: Math.min(last, at + 1),
      ArrowLeft: at < 0 ? last : Math.max(0, at - 1),
      PageDown: Math.min(last, at + leap),
      PageUp: Math.min(last, Math.max(0, at - leap)),
      Home: Math.min(0, last),
      End: last,
      Escape: -1,
    }[event.key];
    if (next === undefined || event.altKey) return;
    event.preventDefault();
    this.#pick(next);
  }
}

/** The colour of the series at this place, unless it names one. @param {number | string} color */
export const ink = (color) => `var(--${typeof color === "number" ? `c${color % 8}` : color})`;

/** @param {number | string} color */
export const swatch = (color) => h("i.swatch", { style: { "--ink": ink(color) } });

/** A line of a tooltip. @param {Child} name @param {string} value */
export const tipRow = (name, value) => h(".row", h("span", name), h("b", value));

/** @param {{name: string, color: number | string}[]} entries */
export function legend(entries) {
  const entry = entries.map(({ name, color }) => h("li", swatch(color), h("bdi", name)));
  return h("ul.legend", entry);
}
