// Turns the stream of `src/pages/logs.rs` into lines of text.

import { Problem } from "../app/api.js";
import { bytes } from "../kit/format.js";

/**
 * @typedef {object} Output
 * @property {"output"} type
 * @property {string} container
 * @property {number | null} task
 * @property {string} log
 * @property {number} cut How many bytes before these are not to be had.
 * @property {string} bytes In base 64, and split anywhere.
 * @property {boolean} last
 */
/** @typedef {{type: "note", node: string, message: string}} Note */
/** @typedef {{source: string, color: number, log: string, text: string, isNote?: boolean}} Line */

/** A longer line is broken. */
const LONGEST = 4000;
/* eslint-disable no-control-regex -- They are what these look for. */
const TERMINAL_CODE = /\x1b\[[0-?]*[ -/]*[@-~]/g;
const CONTROL = /[\x00-\x08\x0b-\x1f]/g;
/* eslint-enable no-control-regex */

/** What a terminal would leave of a line, with other control characters made visible. @param {string} line */
function plain(line) {
  const last = line.split("\r").findLast(Boolean) ?? "";
  const picture = (/** @type {string} */ c) => String.fromCharCode(0x2400 + c.charCodeAt(0));
  return last.replace(TERMINAL_CODE, "").replace(CONTROL, picture);
}

/** @param {Response} response @returns {AsyncGenerator<Output | Note | {type: "end"}>} */
export async function* events(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read; (read = await reader?.read()) && !read.done;) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop() ?? "";
    for (const event of lines.filter(Boolean).map((line) => JSON.parse(line))) {
      if (event.type === "error") throw new Problem(event.status, event.message);
      yield event;
    }
  }
}

/** Keeps each log's unfinished line, so that lines of different logs never mix. */
export class Lines {
  /** @type {Map<string, {decoder: TextDecoder, rest: string}>} */
  #logs = new Map();

  /** The lines that an event completes. @param {Output | Note} event @returns {Line[]} */
  take(event) {
    if (event.type === "note") {
      return [
        {
          source: "creel",
          color: 7,
          log: "",
          text: `${event.node}: ${event.message}`,
          isNote: true,
        },
      ];
    }
    const { container, task, log, cut, last } = event;
    const [key, counter] = [`${container}/${log}`, Number(container.split("_").at(-1))];
    const source = task !== null ? `task ${task}` : counter === 1 ? "master" : `#${counter}`;
    const common = { source, color: task ?? counter, log };

    const own = this.#logs.get(key) ?? { decoder: new TextDecoder(), rest: "" };
    const before = cut && own.rest ? [{ ...common, text: plain(own.rest) }] : [];
    const gap = cut ? [{ ...common, text: `${bytes(cut)} cut here`, isNote: true }] : [];
    const raw = Uint8Array.from(atob(event.bytes), (c) => c.charCodeAt(0));
    const texts = ((cut ? "" : own.rest) + own.decoder.decode(raw, { stream: !last })).split("\n");
    own.rest = texts.pop() ?? "";
    if (own.rest && (last || own.rest.length > LONGEST))
      [texts[texts.length], own.rest] = [own.rest, ""];
    if (last) this.#logs.delete(key);
    else this.#logs.set(key, own);

    const pieces = texts.flatMap(
      (text) => plain(text).match(new RegExp(`.{1,${LONGEST}}`, "gsu")) ?? [""],
    );
    return [...before, ...gap, ...pieces.map((text) => ({ ...common, text }))];
  }
}
