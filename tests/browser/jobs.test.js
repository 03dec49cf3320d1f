// What someone does with their own jobs.

import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { Cluster, end, launch, logIn, tab } from "./rig.js";

const HOSTILE = `<img src=x onerror=alert(1)></title><script>alert(2)</script>"'&amp;`;

/** @type {Cluster} */
let cluster;
/** @type {import("playwright-core").Browser} */
let browser;

before(async () => {
  cluster = await Cluster.start();
  await cluster.agent("alder", "--cpus", "4", "--mem", "4G");
  browser = await launch();
});
after(() => browser?.close().finally(() => cluster.stop()));

/** A script's wait for {@link open}. @param {string} gate */
const until = (gate) => `until [ -e ${gate} ]; do sleep 0.05; done`;
/** @param {string} gate */
const open = (gate) => writeFile(join(cluster.dir, gate), "");
/** @param {import("playwright-core").Page} page */
const lines = (page) => page.getByRole("log").locator("span").allTextContents();
/** @param {import("playwright-core").Page} page @param {string} text */
const line = (page, text) => page.getByRole("log").getByText(text, { exact: true }).waitFor();

test("a user logs in, follows a running job's logs, and kills it", async (t) => {
  const page = await tab(t, browser);
  await logIn(page, cluster);
  assert.equal(new URL(page.url()).hash, "");
  let loads = 0;
  page.on("load", () => loads++);

  const id = await cluster.run(
    `echo one; ${until("second")}; echo two >&2; sleep 600`,
    "--name",
    "talker",
  );
  await page.getByRole("link", { name: "talker" }).click();
  await page.getByRole("navigation", { name: "This application" }).getByText("Logs").click();
  await line(page, "one");
  assert.deepEqual(await lines(page), ["one"]);
  await open("second");
  await line(page, "two");

  await page.getByRole("button", { name: "Kill", exact: true }).click();
  await page.getByRole("button", { name: "Kill application" }).click();
  await page.locator("h1").getByText("Killed").waitFor();
  await page.getByText("End of output").waitFor();
  assert.equal(JSON.parse(await cluster.creel("status", id, "--json")).state, "killed");
  assert.deepEqual(await lines(page), ["one", "two"]);
  assert.equal(loads, 0);
});

test("a hostile name, output and diagnostics stay text", async (t) => {
  const page = await tab(t, browser);
  const id = await cluster.run('echo "$SAY"', "--name", HOSTILE, "--env", `SAY=${HOSTILE}`);
  const broken = await cluster.creel("run", "--detach", "--", `/${HOSTILE}`);
  await cluster.creel("wait", id);
  await assert.rejects(cluster.creel("wait", broken));
  const isClean = async () => assert.equal(await page.locator("main :is(img, script)").count(), 0);

  await logIn(page, cluster, `/apps?search=${encodeURIComponent(HOSTILE)}`);
  assert.equal(await page.getByRole("searchbox").inputValue(), HOSTILE);
  await isClean();
  await page.getByRole("link", { name: HOSTILE, exact: true }).click();
  await page.locator("h1").getByText(HOSTILE, { exact: true }).waitFor();
  assert.equal(await page.title(), `${HOSTILE} · Creel`);
  await isClean();
  await logIn(page, cluster, `/apps/${id}/logs`);
  await line(page, HOSTILE);
  await isClean();
  await logIn(page, cluster, `/apps/${broken}`);
  await page.locator(".callout pre").getByText("<img src=x onerror=alert(1)>").waitFor();
  await isClean();
});

test("another user sees a job listed, but not its name or logs", async (t) => {
  const id = await cluster.run("echo secret output; sleep 600", "--name", "secret name");
  t.after(() => cluster.creel("kill", id));
  const page = await tab(t, browser);
  await page.goto(`${(await cluster.web()).url}/apps/${id}`);
  const token = await cluster.creel("token", "new", "--as", "nobody", "--delegation", "--bearer");
  await page.getByLabel("Or paste").fill(token);
  await page.keyboard.press("Enter");
  await page.getByText("Some of this is hidden from you").waitFor();
  assert.equal(await page.getByRole("button", { name: "Kill" }).count(), 0);
  await page.getByRole("navigation", { name: "This application" }).getByText("Logs").click();
  await page.getByText("The logs cannot be read").waitFor();
  assert.doesNotMatch(await page.content(), /secret/);
});

test("a log's address outlives its job and its node", async (t) => {
  const agent = await cluster.agent("birch", "--cpus", "2", "--mem", "2G", "--label", "brief");
  const id = await cluster.run("echo task $CREEL_TASK_INDEX", "-n", "2", "--label", "brief");
  await cluster.creel("wait", id);
  await end(agent);

  const page = await tab(t, browser);
  await logIn(page, cluster, `/apps/${id}/logs`);
  await page.getByText("End of output").waitFor();
  assert.deepEqual(await lines(page), ["task 0", "task 1"]);
  await page.getByRole("spinbutton", { name: "Task" }).fill("1");
  await page.keyboard.press("Enter");
  await page.getByText("1 line", { exact: true }).waitFor();
  assert.deepEqual(await lines(page), ["task 1"]);
});

test("a long log is shown from its end, and downloaded whole", async (t) => {
  const id = await cluster.run(String.raw`seq 20000; printf '10%%\r\033[1m100%%\033[0m é\001'`);
  await cluster.creel("wait", id);
  const page = await tab(t, browser);
  await logIn(page, cluster, `/apps/${id}/logs`);
  await page.getByText("End of output").waitFor();
  const shown = await lines(page);
  assert.deepEqual([shown.length, ...shown.slice(-2)], [5000, "20000", "100% é␁"]);

  await page.getByRole("searchbox").fill("19999");
  await page.getByText("1 of 5,000 lines").waitFor();
  const [file] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("button", { name: "Download" }).click(),
  ]);
  assert.equal(await readFile(await file.path(), "utf8"), await cluster.creel("logs", id));
});

test("a waiting job says why, and its timeline leads to logs by keyboard", async (t) => {
  const id = await cluster.run(`echo hello; ${until("end")}`, "-n", "5", "--mem", "64M");
  t.after(() => cluster.creel("kill", id));
  const page = await tab(t, browser);
  await logIn(page, cluster, "/apps/last");
  await page.getByText("+1 asked for").waitFor();
  assert.equal(new URL(page.url()).pathname, `/apps/${id}`);
  const why = JSON.parse(await cluster.creel("why", id, "--json"));
  await page.getByRole("heading", { name: `Waiting: ${why.reason}` }).waitFor();

  await page.getByText("5 containers, by node").waitFor();
  await page.getByRole("figure", { name: "Containers in time" }).focus();
  await page.keyboard.press("End");
  await page.locator(".tip").getByText("alder").waitFor();
  await page.keyboard.press("Enter");
  await line(page, "hello");
  assert.match(page.url(), /logs\?container=container_/);
});

test("the addresses that YARN's tools print lead to the right pages", async (t) => {
  const id = await cluster.run("echo out; echo err >&2");
  await cluster.creel("wait", id);
  const container = `${id.replace("application", "container")}_01_000002`;
  const page = await tab(t, browser);
  for (const [theirs, ours] of [
    ["/cluster", "/"],
    ["/cluster/scheduler", "/queues"],
    ["/cluster/apps/FAILED", "/apps?state=failed"],
    [`/cluster/app/${id}`, `/apps/${id}`],
    [
      `/node/containerlogs/${container}/someone/stderr?start=-4096`,
      `/apps/${id}/logs?container=${container}&log=stderr`,
    ],
  ]) {
    await logIn(page, cluster, theirs);
    assert.equal(page.url(), new URL(ours, page.url()).href);
  }
  await page.getByText("End of output").waitFor();
  assert.deepEqual(await lines(page), ["err"]);

  const [{ address }] = JSON.parse(await cluster.creel("nodes", "--json"));
  await page.goto(`http://${address}/node/containerlogs/${container}/someone`);
  await page.getByText("End of output").waitFor();
  assert.deepEqual(await lines(page), ["out", "err"]);
});
