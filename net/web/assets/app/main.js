// Loads the page that the address names, draws it, and keeps it fresh.

import { ready } from "/auth/session.js";
import { render } from "../kit/dom.js";
import { fromYarn, go } from "./address.js";
import { Problem, getter } from "./api.js";
import { frame } from "./frame.js";
import { gate, login } from "./login.js";
import { isAgent, route } from "./routes.js";
import { failure, outage, skeleton } from "./states.js";

const EVERY_MS = 2000;

const viewer = await ready;
/** @type {import("./types.js").Totals | undefined} */
let totals;
/** @type {{path: string, data?: unknown, problem?: Problem, loadedAt?: number}} */
let shown = { path: "" };
let loading = new AbortController();
let timer = 0;

function draw() {
  const { path, data, problem, loadedAt } = shown;
  if (!viewer || problem?.status === 401) {
    document.title = "Log in · Creel";
    const isAway = !viewer && problem?.isOutage;
    return render(document.body, gate(isAway ? failure(problem) : login(Boolean(viewer))));
  }
  const { page } = route(path);
  document.title = `${page.title(data)} · Creel`;
  const content =
    data && totals ? page.view(data, totals) : problem ? failure(problem) : skeleton();
  const banner = problem && loadedAt && data ? outage(problem, loadedAt) : null;
  const isLive = !problem?.isOutage;
  render(document.body, frame({ viewer, totals, isLive, banner, path }, content));
}

/** Whether there is a login cannot be known while the manager is away. */
async function awaitHost() {
  const problem = await getter(new AbortController().signal)("/totals").then(
    () => undefined,
    Problem.from,
  );
  if (problem?.isOutage) timer = setTimeout(refresh, EVERY_MS);
  else if (shown.problem?.isOutage) return location.reload();
  shown = { ...shown, problem };
  draw();
}

async function refresh() {
  loading.abort();
  clearTimeout(timer);
  if (!viewer) return awaitHost();
  const { signal } = (loading = new AbortController());
  const [get, { page, id }] = [getter(signal), route(shown.path)];
  const [outcome] = await Promise.allSettled([Promise.all([page.load(get, id), get("/totals")])]);
  if (signal.aborted) return;
  if (outcome.status === "fulfilled") {
    totals = outcome.value[1];
    shown = { path: shown.path, data: outcome.value[0], loadedAt: Date.now() };
  } else {
    // What was true a moment ago is worth more than an empty page.
    const problem = Problem.from(outcome.reason);
    shown = { ...shown, problem, data: problem.isOutage ? shown.data : undefined };
  }
  if (shown.problem?.status !== 401) {
    timer = setTimeout(() => document.hidden || refresh(), page.everyMs ?? EVERY_MS);
  }
  draw();
}

function arrive() {
  const ours = fromYarn(location.pathname);
  if (ours) history.replaceState(null, "", ours);
  const [before, path] = [shown.path, location.pathname];
  if (path !== before) shown = { path };
  draw();
  if (before && path !== before) document.querySelector("main")?.focus({ preventScroll: true });
  refresh();
}

addEventListener("popstate", arrive);
addEventListener("redraw", draw);
addEventListener("theme", draw);
addEventListener("follow", (event) => go(/** @type {CustomEvent<string>} */ (event).detail));
document.addEventListener("visibilitychange", () => document.hidden || refresh());

addEventListener("click", (event) => {
  const anchor = event.target instanceof Element && event.target.closest("a");
  const isPlain = !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
  if (!anchor || !isPlain || event.defaultPrevented || isAgent) return;
  if (anchor.origin !== location.origin || anchor.target || anchor.download) return;
  event.preventDefault();
  go(anchor.href);
});

addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  if (search instanceof HTMLInputElement) {
    event.preventDefault();
    search.select();
  }
});

arrive();
