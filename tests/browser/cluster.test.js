// Looking at a cluster, and what is shown when that cannot be done.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { Cluster, launch, logIn, tab } from "./rig.js";

const SETTINGS = `
[manager]
shards = 2
[queues.default]
[queues.research]
guarantee = "50%"
maximum = "75%"
[queues.research.vision]
`;
const PAGES = ["/", "/apps", "/queues", "/nodes", "/profile"];

/** @type {Cluster} */
let cluster;
/** @type {import("playwright-core").Browser} */
let browser;

before(async () => {
  cluster = await Cluster.start(SETTINGS);
  browser = await launch();
});
after(() => browser?.close().finally(() => cluster.stop()));

/** @param {import("playwright-core").Page} page @param {string} name */
const heading = (page, name) => page.getByRole("heading", { name }).waitFor();

test("an empty cluster says what to do next", async (t) => {
  const page = await tab(t, browser);
  for (const path of PAGES) {
    await logIn(page, cluster, path);
    assert.doesNotMatch(await page.locator("main").innerText(), /NaN|undefined|null|Infinity/);
  }
  await page.getByRole("link", { name: "Applications" }).click();
  await heading(page, "No applications yet");
  await page.getByRole("link", { name: "Nodes" }).click();
  await heading(page, "No node has joined");
  await logIn(page, cluster, "/apps/77");
  await heading(page, "Not found");
});

test("nobody sees anything without a login, and a link gives one once", async (t) => {
  const page = await tab(t, browser);
  const { url, link } = await cluster.web();
  await page.goto(`${url}/queues`);
  await heading(page, "Log in");
  await page.getByLabel("Or paste").fill(link);
  await page.keyboard.press("Enter");
  await heading(page, "Queues");

  await page.getByRole("button", { name: "Log out" }).click();
  await heading(page, "Log in");
  await page.goto(link);
  await page.getByRole("alert").getByText("has been used").waitFor();
});

test("another user's link replaces a login only with consent", async (t) => {
  const page = await tab(t, browser);
  const account = page.locator(".account bdi");
  await logIn(page, cluster);
  const you = await account.innerText();
  page.removeAllListeners("dialog");
  for (const [path, consents] of /** @type {const} */ ([
    ["queues", false],
    ["nodes", true],
  ])) {
    const token = await cluster.creel("admin", "token", "--bearer", "--user", "eve");
    page.once("dialog", (dialog) => (consents ? dialog.accept() : dialog.dismiss()));
    await page.goto(`${(await cluster.web()).url}/${path}#login=${token}`);
    assert.equal(await account.innerText(), consents ? "eve" : you);
  }
});

test("logging out spares a pasted token", async (t) => {
  const page = await tab(t, browser);
  const token = await cluster.creel("token", "new", "--bearer", "--view-only");
  await page.goto(`${(await cluster.web()).url}/queues`);
  for (let time = 0; time < 2; time++) {
    await page.getByLabel("Or paste").fill(token);
    await page.keyboard.press("Enter");
    await heading(page, "Queues");
    await page.getByRole("button", { name: "Log out" }).click();
    await heading(page, "Log in");
  }
});

test("no address of YARN's leads out of the pages", async (t) => {
  const page = await tab(t, browser);
  await logIn(page, cluster, "/cluster/appattempt/data:x");
  assert.equal(new URL(page.url()).pathname, "/apps/data:x");
  await logIn(page, cluster, "/cluster/constructor");
  await heading(page, "Overview");
});

test("a page keeps what it showed while the manager is away", async (t) => {
  const page = await tab(t, browser);
  await logIn(page, cluster, "/queues");
  await page.context().setOffline(true);
  await page.getByRole("alert").getByText("The manager is not answering").waitFor();
  assert(await page.getByRole("link", { name: "vision" }).isVisible());
  await page.context().setOffline(false);
  await page.getByRole("alert").waitFor({ state: "detached" });
});

test("the theme follows the system until one is chosen", async (t) => {
  const page = await tab(t, browser, { colorScheme: "dark" });
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  await logIn(page, cluster);
  assert.equal(await background(), "rgb(14, 15, 19)");
  await page.getByRole("button", { name: "Use the light theme" }).click();
  await page.reload();
  assert.equal(await background(), "rgb(247, 247, 248)");
});

test("on a cluster at work", async (t) => {
  await cluster.agent("alder", "--cpus", "4", "--mem", "4G", "--rack", "/east");
  await cluster.agent("birch", "--cpus", "4", "--mem", "4G", "--rack", "/west");
  const id = await cluster.run(
    "sleep 600",
    "-q",
    "vision",
    "-n",
    "7",
    "--mem",
    "64M",
    "--name",
    "x".repeat(200),
  );
  t.after(() => cluster.creel("kill", id));

  await t.test("queues show their use, guarantee, maximum and pending", async (t) => {
    const page = await tab(t, browser);
    await logIn(page, cluster, "/queues?resource=cpu");
    const row = page.getByRole("row", {
      name: /research.*6 cores 75% 4 cores 50% 6 cores 75% 1 1/,
    });
    await row.getByRole("button").click();
    await page.getByRole("link", { name: "vision" }).waitFor({ state: "detached" });
  });

  await t.test("the charts show the grants", async (t) => {
    const page = await tab(t, browser);
    await logIn(page, cluster);
    const chart = page.getByRole("figure", { name: "Utilisation" });
    await page.getByText("6 of 8 cores").waitFor();
    await chart.locator(".blank").waitFor({ state: "detached" });
    await chart.press("End");
    await chart.getByText(/^CPU[1-9]/).waitFor();
    await page
      .getByRole("figure", { name: "Allocation latency" })
      .locator(".blank")
      .waitFor({ state: "detached" });
    await logIn(page, cluster, "/profile?period=total");
    await page
      .getByRole("figure", { name: "Allocation latency" })
      .locator(".blank")
      .waitFor({ state: "detached" });
    assert.equal(await page.getByRole("link", { name: "Shard 1" }).count(), 2);
  });

  await t.test("the heat map leads to a node, and that to its agent", async (t) => {
    await cluster.creel("admin", "drain", "birch", "--reason", "<b>new disk</b>");
    const page = await tab(t, browser);
    await logIn(page, cluster, "/nodes");
    await page.getByRole("row").nth(1).getByText("<b>new disk</b>").waitFor();
    await page.getByRole("figure", { name: "Nodes by rack" }).press("End");
    await page.locator(".tip").getByText("<b>new disk</b>").waitFor();
    await page.keyboard.press("Enter");
    await page.getByRole("button", { name: "Open its agent's page" }).click();
    await page.getByText("As its agent sees it").waitFor();
    await page
      .getByText(/^task \d$/)
      .first()
      .waitFor();
    await page.getByRole("link", { name: "See it at the manager" }).click();
    await page.getByText("In rack /west").waitFor();
  });

  await t.test("every page fits a phone", async (t) => {
    const page = await tab(t, browser, { viewport: { width: 380, height: 740 } });
    for (const path of [...PAGES, `/apps/${id}`, `/apps/${id}/logs`, "/nodes/alder"]) {
      await logIn(page, cluster, path);
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 380, path);
    }
  });

  await t.test("applications are paged and searched", async (t) => {
    for (let n = 0; n < 55; n++)
      await cluster.run("true", "--name", `batch-${n}`, "--mem", "16M", "--cpus", "0.1");
    const page = await tab(t, browser);
    const names = () => page.locator("a.name").allTextContents();
    await logIn(page, cluster, "/apps?queue=default");
    const first = await names();
    assert.deepEqual([first.length, first[0]], [50, "batch-54"]);
    await page.getByRole("link", { name: "Older" }).click();
    await page.getByText("5 applications on this page").waitFor();
    assert.equal((await names())[0], "batch-4");
    await page.getByRole("link", { name: "Newer" }).click();
    await page.getByText("50 applications on this page").waitFor();
    assert.deepEqual(await names(), first);

    await page.keyboard.press("/");
    await page.keyboard.type("BATCH-37");
    await page.getByText("1 application on this page").waitFor();
    await page.reload();
    await page.getByText("1 application on this page").waitFor();
    assert.deepEqual(await names(), ["batch-37"]);
  });
});
