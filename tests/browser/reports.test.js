// The pages that `creel sim` and `creel bench` write.

import assert from "node:assert/strict";
import { mkdtemp, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { pathToFileURL } from "node:url";
import { Cluster, launch, tab } from "./rig.js";

/** It has no daemon, and is only a folder to run commands in. @type {Cluster} */
let folder;
/** @type {import("playwright-core").Browser} */
let browser;

before(async () => {
  folder = new Cluster(await mkdtemp(join(tmpdir(), "creel-browser-")));
  browser = await launch();
});
after(() => browser?.close().finally(() => folder.stop()));

/** Runs a command, and opens its page. @param {import("node:test").TestContext} t @param {string[]} args */
async function report(t, ...args) {
  await folder.creel(...args, "--html", "report.html");
  const page = await tab(t, browser);
  await page.goto(pathToFileURL(join(folder.dir, "report.html")).href);
  await page.locator("svg .line").first().waitFor({ state: "attached" });
  assert.doesNotMatch(await page.locator("main").innerText(), /NaN|undefined|Infinity/);
  return page;
}

test("a simulation's page draws itself, and its trace's name stays text", async (t) => {
  const name = "<img src=x onerror=alert(1)><!--.csv";
  const jobs = Array.from({ length: 40 }, (_, n) => `${n * 10},60,${["east", "west"][n % 2]},4,1G`);
  await writeFile(join(folder.dir, name), ["submit,duration,queue,cpus,mem", ...jobs].join("\n"));
  const page = await report(t, "sim", name, "--nodes", "2", "--cpus", "8", "--mem", "8G");
  assert((await page.locator("main").innerText()).includes(name));
  await page.getByRole("figure").first().press("End");
  await page.locator(".tip").getByText("east").waitFor();
});

test("a benchmark's page has latency against throughput", async (t) => {
  const page = await report(t, "bench", "--nodes", "100", "--pending", "500", "--seconds", "0.05");
  await page.getByRole("figure").first().press("Home");
  await page.locator(".tip strong").getByText("/s").waitFor();
});
