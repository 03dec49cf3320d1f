// What stands in for a page that is loading, refused or out of reach.

import { h } from "../kit/dom.js";
import { clock } from "../kit/format.js";
import { empty } from "../widgets/controls.js";
import { icon } from "../widgets/icon.js";
import { isAgent } from "./routes.js";

/** @typedef {import("./api.js").Problem} Problem */

/** @param {Problem} problem */
const away = ({ status }) => `The ${isAgent && !status ? "agent" : "manager"} is not answering`;

export function skeleton() {
  const tiles = h(".tiles", Array(4).fill(h(".tile")));
  const props = { key: "skeleton", role: "status", "aria-label": "Loading" };
  return h(".skeleton", props, h(".heading"), tiles, h(".card"));
}

/** @param {Problem} problem */
export function failure(problem) {
  const home = h("a.button", { href: "/" }, "Go to the overview");
  const [picture, title] = problem.isOutage
    ? ["unplugged", away(problem)]
    : ({ 403: ["lock", "You may not see this"], 404: ["search", "Not found"] }[problem.status] ?? [
        "warning",
        "That did not work",
      ]);
  const next = problem.isOutage ? h("p", "This page will load as soon as it is back.") : home;
  return h(
    "section.card.failure",
    { key: "failure" },
    empty(picture, title, problem.message, next),
  );
}

/** @param {Problem} problem @param {number} loadedAt */
export function outage(problem, loadedAt) {
  const more = `This is how things stood at ${clock(loadedAt)}. Trying again…`;
  const text = h("span", h("strong", `${away(problem)}. `), more);
  return h(".outage", { role: "alert" }, icon("unplugged"), text);
}
