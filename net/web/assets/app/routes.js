// Which page is at which address.

import { agentPage } from "../pages/agent.js";
import { appPage } from "../pages/app.js";
import { appsPage } from "../pages/apps.js";
import { logsPage } from "../pages/logs.js";
import { nodePage } from "../pages/node.js";
import { nodesPage } from "../pages/nodes.js";
import { overviewPage } from "../pages/overview.js";
import { profilePage } from "../pages/profile.js";
import { queuesPage } from "../pages/queues.js";
import { Problem } from "./api.js";

/**
 * @template Data
 * @typedef {object} Page
 * @property {(data: Data | undefined) => string} title
 * @property {(get: import("./api.js").Get, id: string) => Promise<Data>} load `id` is from the path.
 * @property {(data: Data, totals: import("./types.js").Totals) => import("../kit/dom.js").Child} view
 * @property {number} [everyMs] How often it is loaded, if not as often as most.
 */

export const isAgent = document.documentElement.dataset.host === "agent";

/** @type {[RegExp, Page<any>][]} */
const ROUTES = isAgent
  ? [[/^\/$/, agentPage]]
  : [
      [/^\/$/, overviewPage],
      [/^\/apps\/?$/, appsPage],
      [/^\/apps\/([^/]+)\/?$/, appPage],
      [/^\/apps\/([^/]+)\/logs$/, logsPage],
      [/^\/queues$/, queuesPage],
      [/^\/nodes\/?$/, nodesPage],
      [/^\/nodes\/([^/]+)$/, nodePage],
      [/^\/profile$/, profilePage],
    ];

/** @type {Page<unknown>} */
const noPage = {
  title: () => "Not found",
  load: () => Promise.reject(new Problem(404, "There is no page at this address.")),
  view: () => null,
};

/** @param {string} path @returns {{page: Page<any>, id: string}} */
export function route(path) {
  const [pattern, page] = ROUTES.find(([pattern]) => pattern.test(path)) ?? [/^/, noPage];
  return { page, id: pattern.exec(path)?.[1] ?? "" };
}
