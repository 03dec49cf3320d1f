// An application's logs, at one address while it runs and after.

import { appName, appPath, go, here, link, query, redraw } from "../app/address.js";
import { Problem, request } from "../app/api.js";
import { h } from "../kit/dom.js";
import { appHeader, pin } from "../widgets/app-header.js";
import { appTitle } from "../widgets/app-table.js";
import { shortName } from "../widgets/containers.js";
import { chip, searchBox, segments } from "../widgets/controls.js";
import { icon } from "../widgets/icon.js";
import { MOST_LINES, logView } from "../widgets/log-view.js";

/** @typedef {import("../app/types.js").App} App */

const SOURCES = [
  { value: "tasks", name: "Tasks" },
  { value: "masters", name: "Master" },
];
const MOST_LOG_NAMES = 100;

/** What has been learned of the application that is shown. */
let seen = { id: "", logs: new Set([""]), containers: 1, download: "", refusal: "" };

/** The request for the logs that the address chooses. @param {App} app @param {number} [tail] */
function source(app, tail) {
  const { of, task, container, log } = query();
  const masters = of === "masters" ? "true" : null;
  const whose = container ? { container } : masters ? { masters } : { task };
  return link(`${appPath(app.id)}/logs`, { ...whose, log, tail });
}

/** A link could not show the login, so the file is fetched first. @param {App} app */
async function download(app) {
  const own = Object.assign(seen, { download: "Downloading…", refusal: "" });
  redraw();
  try {
    const href = URL.createObjectURL(await (await request(source(app), {})).blob());
    const name = `${query().container ?? appName(app.id)}.log`;
    Object.assign(document.createElement("a"), { href, download: name }).click();
    URL.revokeObjectURL(href);
  } catch (error) {
    own.refusal = `The download failed. ${Problem.from(error).message}`;
  }
  own.download = "";
  redraw();
}

/** @param {string} log */
function onlog(log) {
  if (seen.logs.has(log) || seen.logs.size >= MOST_LOG_NAMES) return;
  seen.logs.add(log);
  redraw();
}

/** @param {string} key */
const choose =
  (key) =>
  (/** @type {{target: HTMLInputElement}} */ { target }) =>
    go(here({ [key]: target.value }));

/** @param {App} app */
function tools(app) {
  const { of, task = "", container, log = "", wrap } = query();
  const names = [...new Set([...seen.logs, log])].sort();
  const options = names.map((value) => h("option", { value }, value || "All logs"));
  const number = {
    type: "number",
    min: 0,
    max: (app.tasks ?? 1) - 1,
    placeholder: "Task",
    "aria-label": "Task",
  };
  const wrapping = {
    "aria-pressed": String(wrap !== "no"),
    onclick: () => go(here({ wrap: wrap === "no" ? null : "no" }), true),
  };
  return h(
    ".tools.spread",
    h(
      ".tools",
      container ? chip("container", shortName) : segments("of", "Whose logs", SOURCES),
      !container &&
        of !== "masters" &&
        app.tasks !== null &&
        h("input.field", { ...number, value: task, onchange: choose("task") }),
      h(
        "select.field",
        { key: names.join(), "aria-label": "Log", value: log, onchange: choose("log") },
        options,
      ),
      searchBox("Filter lines"),
    ),
    h(
      ".tools",
      h("button.button", wrapping, icon("wrap"), "Wrap"),
      h(
        "button.button",
        { onclick: () => download(app), disabled: Boolean(seen.download) },
        icon("download"),
        seen.download || "Download",
      ),
    ),
  );
}

/** @type {import("../app/routes.js").Page<App>} */
export const logsPage = {
  title: (app) => (app ? `Logs of ${appTitle(app)}` : "Logs"),
  async load(get, id) {
    const { app } = await get(`/apps/${id}`);
    pin(app, id);
    return app;
  },
  view(app) {
    const id = appName(app.id);
    if (seen.id !== id) {
      const started = Object.values(app.outcomes).reduce((a, b) => a + b, app.containers);
      seen = {
        id,
        logs: new Set(["", "stdout", "stderr"]),
        containers: started,
        download: "",
        refusal: "",
      };
    }
    const { of, task, container, search = "", wrap } = query();
    // The tails of all the logs should about fill the view.
    const many = container || task || of === "masters" ? 1 : Math.max(1, seen.containers);
    const path = source(app, Math.ceil(MOST_LINES / many));
    return [
      appHeader(app),
      tools(app),
      seen.refusal && h("p.refusal", { role: "alert" }, seen.refusal),
      h("section.card", logView({ path, search, wrap: wrap !== "no", onlog })),
    ];
  },
};
