// An application's output as it is written. Only the newest lines are kept.

import { Problem, request } from "../app/api.js";
import { h, render } from "../kit/dom.js";
import { count, plural } from "../kit/format.js";
import { ink } from "../kit/plot.js";
import { empty } from "./controls.js";
import { icon } from "./icon.js";
import { Lines, events } from "./log-lines.js";

/** @typedef {import("./log-lines.js").Line} Line */
/**
 * @typedef {object} Spec
 * @property {string} path The stream's, beneath `/api`.
 * @property {string} search
 * @property {boolean} wrap
 * @property {(log: string) => void} onlog Told the name of each log that has output.
 */

export const MOST_LINES = 5000;
const [PAINT_MS, RETRY_MS] = [100, 2000];

/** @param {Line} line */
function row({ source, color, log, text, isNote }) {
  const element = document.createElement("div");
  element.className = isNote ? "remark" : log === "stderr" ? "stderr" : "";
  const label = h("b", { title: `${source}, ${log}`, style: { "--ink": ink(color) } }, source);
  render(element, label, h("span", text));
  return element;
}

class LogView extends HTMLElement {
  /** @type {Spec | undefined} */
  #spec;
  #reading = new AbortController();
  #screen = document.createElement("div");
  #status = document.createElement("div");
  /** @type {(Line & {element?: HTMLElement})[]} */
  #lines = [];
  #hasDropped = false;
  #isFollowing = true;
  /** @type {"opening" | "live" | "ended" | Problem} */
  #state = "opening";
  #isStale = false;

  /** @param {Spec} spec */
  set spec(spec) {
    const old = this.#spec;
    this.#spec = spec;
    this.classList.toggle("wrap", spec.wrap);
    if (spec.path !== old?.path) this.#restart();
    else if (spec.search !== old.search || spec.wrap !== old.wrap) this.#paint();
  }

  connectedCallback() {
    const screen = this.#screen;
    Object.assign(screen, { className: "screen", tabIndex: 0, role: "log", ariaLabel: "Output" });
    screen.onscroll = () => {
      const isAtEnd = screen.scrollHeight - screen.scrollTop - screen.clientHeight < 24;
      if (isAtEnd !== this.#isFollowing) this.#soon();
      this.#isFollowing = isAtEnd;
    };
    this.replaceChildren(screen, this.#status);
    document.addEventListener("visibilitychange", this.#watchTab);
  }

  disconnectedCallback() {
    this.#reading.abort();
    document.removeEventListener("visibilitychange", this.#watchTab);
  }

  /** A browser has only six connections to a host, so a hidden tab gives its own back. */
  #watchTab = () => {
    if (document.hidden) this.#reading.abort();
    else if (this.#state !== "ended") this.#restart();
  };

  async #restart(isRetry = false) {
    this.#reading.abort();
    const { signal } = (this.#reading = new AbortController());
    if (!isRetry) [this.#lines, this.#state, this.#isFollowing] = [[], "opening", true];
    this.#soon();
    try {
      await this.#read(signal);
    } catch (error) {
      if (signal.aborted) return;
      this.#state = Problem.from(error);
      if (this.#state.isOutage) setTimeout(() => signal.aborted || this.#restart(true), RETRY_MS);
    }
    this.#soon();
  }

  /** @param {AbortSignal} signal */
  async #read(signal) {
    const response = await request(this.#spec?.path ?? "", { signal });
    const splitter = new Lines();
    // Each stream starts at the logs' tails, so it replaces what an earlier one gave.
    [this.#lines, this.#hasDropped, this.#state] = [[], false, "live"];
    this.#soon();
    for await (const event of events(response)) {
      if (signal.aborted) return;
      if (event.type === "end") return void (this.#state = "ended");
      if (event.type === "output") this.#spec?.onlog(event.log);
      for (const line of splitter.take(event)) this.#lines.push(line);
      this.#hasDropped ||= this.#lines.length > MOST_LINES;
      this.#lines.splice(0, this.#lines.length - MOST_LINES);
      this.#soon();
    }
    throw new Problem(0, "The connection was lost.");
  }

  #soon() {
    if (this.#isStale) return;
    this.#isStale = true;
    setTimeout(() => {
      this.#isStale = false;
      this.#paint();
    }, PAINT_MS);
  }

  #paint() {
    const [screen, search] = [this.#screen, this.#spec?.search.toLowerCase() ?? ""];
    const shown = this.#lines.filter(({ text }) => text.toLowerCase().includes(search));
    // Rows that stay are not touched, which keeps a selection in them.
    const rows = shown.map((line) => (line.element ??= row(line)));
    const wanted = new Set(rows);
    for (const old of [...screen.children])
      if (!wanted.has(/** @type {HTMLElement} */ (old))) old.remove();
    let next = screen.firstChild;
    for (const element of rows) {
      if (element === next) next = element.nextSibling;
      else screen.insertBefore(element, next);
    }
    const widest = shown.reduce((most, { source }) => Math.max(most, source.length), 0);
    screen.style.setProperty("--label", `${widest}ch`);
    if (this.#isFollowing) screen.scrollTop = screen.scrollHeight;
    render(this.#status, !shown.length && this.#placeholder(), this.#footer(shown.length));
  }

  #placeholder() {
    const state = this.#state;
    if (this.#lines.length)
      return empty("search", "No line matches", "Only the lines that are loaded are searched.");
    if (state instanceof Problem)
      return empty(
        state.status === 403 ? "lock" : "warning",
        "The logs cannot be read",
        state.message,
      );
    if (state === "ended") return empty("logs", "No output", "Nothing was written to these logs.");
    return (
      state === "live" &&
      empty("logs", "Nothing written yet", "Lines will appear as they are written.")
    );
  }

  /** @param {number} shown */
  #footer(shown) {
    const [state, kept] = [this.#state, this.#lines.length];
    const [color, text] =
      state instanceof Problem
        ? ["warn", state.isOutage ? "Reconnecting" : "Stopped"]
        : {
            opening: ["plain", "Opening"],
            live: ["good", "Following"],
            ended: ["plain", "End of output"],
          }[state];
    const lines =
      shown < kept ? `${count(shown)} of ${plural(kept, "line")}` : plural(kept, "line");
    const onclick = () => this.#screen.scrollTo({ top: this.#screen.scrollHeight });
    return h(
      "footer.pager",
      h(".pulse", { class: color }, text),
      !this.#isFollowing && h("button.button.latest", { onclick }, icon("down"), "Latest"),
      h("span", lines, this.#hasDropped && ". Download has the earlier ones."),
    );
  }
}
customElements.define("log-view", LogView);

/** @param {Spec} spec */
export const logView = (spec) => h("log-view", { spec });
