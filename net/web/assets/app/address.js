// The address holds all that a page shows, so that any view can be linked to.

/** @typedef {Record<string, string | number | null | undefined>} Query */

/** A path with a query, less its empty parts. @param {string} path @param {Query} query */
export function link(path, query) {
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  const search = String(new URLSearchParams(given.map(([name, value]) => [name, String(value)])));
  return search ? `${path}?${search}` : path;
}

export const query = () => Object.fromEntries(new URLSearchParams(location.search));

/** This page, with some of its query changed. @param {Query} changes */
export const here = (changes) => link(location.pathname, { ...query(), ...changes });

/** Shows another address. If `replace`, Back skips the present one. @param {string} href */
export function go(href, replace = false) {
  const isNewPage = new URL(href, location.href).pathname !== location.pathname;
  history[replace ? "replaceState" : "pushState"](null, "", href);
  if (isNewPage) scrollTo(0, 0);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Draws the page again, after a change that is not in its address. */
export const redraw = () => dispatchEvent(new Event("redraw"));

/** @param {import("./types.js").AppId} id */
export const appName = (id) => `application_${id.cluster}_${String(id.number).padStart(4, "0")}`;

/** @param {import("./types.js").AppId} id */
export const appPath = (id) => `/apps/${appName(id)}`;

/** @param {string} name */
export const nodePath = (name) => `/nodes/${encodeURIComponent(name)}`;

/** The logs of one container, whose id has its application's. @param {string} container */
export function logsPath(container, log = "") {
  const app = container.replace(/^container_(?:e\d+_)?(\d+_\d+)_.*/, "application_$1");
  return link(`/apps/${encodeURIComponent(app)}/logs`, { container, log });
}

const YARN_STATES = new Map([
  ["RUNNING", "active"],
  ["FINISHED", "succeeded"],
  ["FAILED", "failed"],
  ["KILLED", "killed"],
]);

/** Our address for one of those that YARN's tools print. @param {string} path */
export function fromYarn(path) {
  const [, root, page = "", id = "", , file] = path.split("/");
  if (root === "node") return page === "containerlogs" ? logsPath(id, file) : "/";
  if (root !== "cluster") return undefined;
  const pages = new Map([
    ["app", `/apps/${id}`],
    ["appattempt", `/apps/${id.replace(/^appattempt_(\d+_\d+)_.*/, "application_$1")}`],
    ["container", logsPath(id)],
    ["apps", link("/apps", { state: id && (YARN_STATES.get(id) ?? "accepted") })],
    ["nodes", "/nodes"],
    ["scheduler", "/queues"],
  ]);
  return pages.get(page) ?? "/";
}
