// What surrounds every page: the way to the others, and who is looking.

import { signOut } from "/auth/session.js";
import { h } from "../kit/dom.js";
import { number } from "../kit/format.js";
import { activeApps, joinedNodes } from "../widgets/counts.js";
import { icon } from "../widgets/icon.js";
import { isAgent } from "./routes.js";
import { THEMES, setTheme, theme } from "./theme.js";

/** @typedef {import("../kit/dom.js").Child} Child */

export const brand = () => [h("img", { src: "/assets/icon.svg", alt: "" }), "Creel"];

/** @param {string} path @param {import("./types.js").Totals} [totals] */
function sections(path, totals) {
  /** @type {[string, string, string, number?][]} */
  const all = isAgent
    ? [["/", "nodes", "This node"]]
    : [
        ["/", "overview", "Overview"],
        ["/apps", "apps", "Applications", totals && activeApps(totals)],
        ["/queues", "queues", "Queues"],
        ["/nodes", "nodes", "Nodes", totals && joinedNodes(totals)],
        ["/profile", "profile", "Profile"],
      ];
  return all.map(([href, picture, name, count]) => {
    const isCurrent = href === `/${path.split("/")[1]}`;
    const badge = count ? h("span.count", number(count)) : null;
    return h("a", { href, "aria-current": isCurrent && "page" }, icon(picture), name, badge);
  });
}

function themes() {
  const buttons = THEMES.map((name) => {
    const [title, onclick] = [`Use the ${name} theme`, () => setTheme(name)];
    return h("button", { title, onclick, "aria-pressed": String(name === theme()) }, icon(name));
  });
  return h(".segments.themes", { role: "group", "aria-label": "Theme" }, buttons);
}

async function logOut() {
  await signOut();
  location.reload();
}

/**
 * @param {object} state
 * @param {{user: string}} state.viewer
 * @param {import("./types.js").Totals} [state.totals]
 * @param {boolean} state.isLive
 * @param {Child} state.banner
 * @param {string} state.path
 * @param {Child} content
 */
export function frame({ viewer, totals, isLive, banner, path }, content) {
  const skip = () => document.querySelector("main")?.focus();
  const pulse = h(".pulse", { class: isLive ? "good" : "warn" }, isLive ? "Live" : "Reconnecting");
  const account = h(
    ".account",
    h("span.avatar", { "aria-hidden": "true" }, [...viewer.user][0]),
    h("bdi.clip", viewer.user),
    h("button.quiet", { title: "Log out", onclick: logOut }, icon("leave")),
  );
  return h(
    ".frame",
    { key: "frame" },
    h("button.button.skip", { onclick: skip }, "Skip to the page"),
    h(
      "aside",
      h("a.brand", { href: "/" }, brand()),
      h("nav", { "aria-label": "Sections" }, sections(path, totals)),
      h("footer", h(".status", pulse, themes()), account),
    ),
    h(".content", banner, h("main.page", { key: path, tabindex: -1 }, content)),
  );
}
