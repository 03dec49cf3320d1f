// Applications, newest first, searched and paged by the manager.

import { here, query } from "../app/address.js";
import { h } from "../kit/dom.js";
import { count, plural, words } from "../kit/format.js";
import { appTable, noApps } from "../widgets/app-table.js";
import { chip, empty, pager, searchBox, segments, title } from "../widgets/controls.js";
import { ACTIVE, activeApps, sum } from "../widgets/counts.js";

/** @type {Record<string, string[] | undefined>} */
const FILTERS = {
  all: undefined,
  active: ACTIVE,
  accepted: ["accepted"],
  succeeded: ["succeeded"],
  failed: ["failed", "timed_out"],
  killed: ["killed"],
};

/** @type {import("../app/routes.js").Page<{apps: import("../app/types.js").App[], newer: boolean, older: boolean}>} */
export const appsPage = {
  title: () => "Applications",
  load(get) {
    const { search, user, queue, state, before, after } = query();
    const states = Object.hasOwn(FILTERS, state) ? FILTERS[state]?.join() : undefined;
    return get("/apps", { search, user, queue, before, after, states });
  },
  view({ apps, newer, older }, totals) {
    const { search, user, queue } = query();
    // The counts are the whole cluster's.
    const isWhole = !(search || user || queue);
    const options = Object.entries(FILTERS).map(([value, states]) => ({
      value,
      name: words(value),
      count: isWhole ? sum(totals.apps, states) : 0,
    }));
    const known = sum(totals.apps);
    const clear = h("a.button", { href: "/apps" }, "Show all");
    const none = empty(
      "search",
      "No application matches",
      "Try other words, or fewer filters.",
      clear,
    );
    const pages = pager(`${plural(apps.length, "application")} on this page, newest first`, [
      ["Newer", newer && here({ before: null, after: apps[0]?.id.number })],
      ["Older", older && here({ after: null, before: apps.at(-1)?.id.number })],
    ]);
    return [
      title(
        "Applications",
        known
          ? `${count(activeApps(totals))} active, of ${count(known)} that the manager remembers`
          : "None so far",
      ),
      h(
        ".tools.spread",
        h(".tools", searchBox("Search name, id, user or queue"), chip("user"), chip("queue")),
        segments("state", "State", options),
      ),
      h("section.card", apps.length ? [appTable(apps, totals), pages] : known ? none : noApps()),
    ];
  },
};
