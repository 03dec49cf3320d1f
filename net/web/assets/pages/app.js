// One application: what it waits for, how far it has come, and its containers and attempts.

import { here, link, query } from "../app/address.js";
import { h } from "../kit/dom.js";
import { bytes, count, duration, moment, percent, plural, words } from "../kit/format.js";
import { card, table, tile } from "../kit/parts.js";
import { appHeader, pin } from "../widgets/app-header.js";
import { age, appTitle, isActive, progressColor } from "../widgets/app-table.js";
import { containerTable, lasted, logsLink, nodeLink } from "../widgets/containers.js";
import {
  callout,
  empty,
  facts,
  meter,
  pager,
  pill,
  segments,
  tone,
  when,
} from "../widgets/controls.js";
import { describe, sum } from "../widgets/counts.js";
import { timeline, timelineKey } from "../widgets/timeline.js";

/** @typedef {import("../app/types.js").App} App */
/** @typedef {import("../app/types.js").Totals} Totals */
/** @typedef {import("../app/types.js").Why} Why */
/** @typedef {{page: import("../app/types.js").Container[], next: string | null, forgotten: number}} Containers */

/** The manager puts commands between backquotes. @param {string} text */
const withCode = (text) =>
  text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? h("code", part) : part));

/** @param {App} app @param {Why | null} why */
function notices(app, why) {
  const paragraph = (/** @type {string} */ text) => h("p", withCode(text));
  const remedy = why?.remedy && h("p", h("strong", "What would change it: "), withCode(why.remedy));
  const isBad = tone(app.state) === "bad";
  return [
    why?.summary &&
      callout("warn", "clock", `Waiting: ${why.summary}`, paragraph(why.details.join(" ")), remedy),
    app.diagnostics &&
      callout(
        isBad ? "bad" : "plain",
        isBad ? "warning" : "info",
        "Diagnostics",
        h("pre", { tabindex: 0 }, app.diagnostics),
      ),
    app.is_censored &&
      callout(
        "plain",
        "lock",
        "Some of this is hidden from you",
        paragraph("Its name, diagnostics and logs are for those who may view it."),
      ),
  ];
}

/** @param {App} app @param {Totals} totals */
function tiles(app, totals) {
  const { outcomes, usage, tasks, containers } = app;
  const bar = meter(app.progress, progressColor(app));
  const ended = Object.entries(outcomes).map(
    ([outcome, n]) => `${count(n)} ${words(outcome).toLowerCase()}`,
  );
  const held = [
    count(containers),
    app.pending > 0 && h("small.pending", ` +${count(app.pending)} asked for`),
  ];
  return h(
    ".tiles",
    tile({
      label: "Progress",
      value: h(".gauge", percent(app.progress), bar),
      note: tasks ? `Of ${plural(tasks, "task")}` : "As its master reports it",
    }),
    isActive(app) &&
      tile({
        label: "Containers held",
        value: held,
        note: containers ? describe(app.used, totals) : "None yet",
      }),
    tile({
      label: "Containers ended",
      value: count(sum(outcomes)),
      note: ended.join(", ") || "None",
    }),
    tile({
      label: "Time",
      value: age(app),
      note: app.time_limit_ms
        ? `Limited to ${duration(app.time_limit_ms / 1000)}`
        : "From its submission",
    }),
    tile({
      label: "CPU time",
      value: duration(usage.cpu_micros / 1e6),
      note: usage.peak_bytes ? `Peak memory ${bytes(usage.peak_bytes)}` : "Nothing measured",
    }),
  );
}

/** @param {App} app */
function details(app) {
  const filter = (/** @type {"user" | "queue"} */ key) =>
    h("a", { href: link("/apps", { [key]: app[key] }) }, app[key]);
  return facts([
    ["User", filter("user")],
    ["Queue", filter("queue")],
    ["Kind", app.kind],
    ["Priority", String(app.priority)],
    ["Label", app.label],
    ["Tags", app.tags.join(", ")],
    ["Submitted", moment(app.submitted_ms)],
    ["Finished", app.finished_ms && moment(app.finished_ms)],
    ["Exit code", app.exit_code?.toString()],
  ]);
}

/** @param {App} app @param {Containers} containers @param {Totals} totals */
function containerCards(app, { page, next, forgotten }, totals) {
  if (!page.length) {
    const text = forgotten
      ? "The manager no longer remembers them. Their logs outlast that."
      : isActive(app)
        ? "They will appear here as they start."
        : "The manager knows of none that started.";
    return card({ title: "Timeline" }, empty("apps", "No containers to show", text));
  }
  const note = `${plural(page.length, "container")}, by node${forgotten ? `. ${count(forgotten)} more have ended, and are forgotten` : ""}`;
  const { from, state } = query();
  const parts = pager("This application has more containers than are shown at once.", [
    ["Latest", Boolean(from) && here({ from: null, page: null })],
    ["Earlier", next !== null && here({ from: next, page: null })],
  ]);
  const groups = {
    all: page,
    running: page.filter(({ exit }) => !exit),
    failed: page.filter((container) => tone(container.state) === "bad"),
  };
  const options = Object.entries(groups).map(([value, own]) => ({
    value,
    name: words(value),
    count: own.length,
  }));
  const chosen = state === "running" || state === "failed" ? groups[state] : page;
  return [
    card(
      { title: "Timeline", note, aside: timelineKey(page) },
      h(".body", timeline(page)),
      (from || next) && parts,
    ),
    card(
      { title: "Containers", aside: segments("state", "State", options) },
      chosen.length ? containerTable(chosen, "node", totals) : h("footer.pager", "There are none."),
    ),
  ];
}

/** @type {import("../kit/parts.js").Column<import("../app/types.js").Attempt>[]} */
const ATTEMPTS = [
  { name: "Attempt", cell: ({ attempt }) => h("span.name.id", attempt) },
  {
    name: "State",
    cell: ({ state, diagnostics }) => h(".beside", pill(state), h("bdi.prose", diagnostics)),
  },
  { name: "Master's node", class: "minor", cell: ({ node }) => nodeLink(node) },
  { name: "Started", class: "number extra", cell: ({ started_ms }) => when(started_ms) },
  { name: "Time", class: "number minor", cell: lasted },
  { name: "Output", class: "number", cell: ({ container }) => logsLink(container) },
];

/** @type {import("../app/routes.js").Page<{app: App, why: Why | null, containers: Containers}>} */
export const appPage = {
  title: (data) => (data ? appTitle(data.app) : "Application"),
  async load(get, id) {
    const [report, containers] = await Promise.all([
      get(`/apps/${id}`),
      get(`/apps/${id}/containers`, { from: query().from }),
    ]);
    pin(report.app, id);
    return { ...report, containers };
  },
  view: ({ app, why, containers }, totals) => [
    appHeader(app),
    notices(app, why),
    tiles(app, totals),
    h("section.card", { "aria-label": "Details" }, details(app)),
    containerCards(app, containers, totals),
    app.attempts.length > 0 &&
      card({ title: "Attempts" }, table(ATTEMPTS, app.attempts.toReversed())),
  ],
};
