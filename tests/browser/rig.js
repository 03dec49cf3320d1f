// A real cluster on loopback, and Chromium to look at it.

import assert from "node:assert/strict";
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { chromium } from "playwright-core";

const CREEL = process.env.CREEL ?? join(import.meta.dirname, "../../target/debug/creel");
/** Long enough for a busy machine. */
const PATIENCE_MS = 60_000;

export class Cluster {
  /** @type {import("node:child_process").ChildProcess[]} */
  #daemons = [];

  /** @param {string} dir */
  constructor(dir) {
    this.dir = dir;
    this.env = { ...process.env, CREEL_DIR: join(dir, "cluster") };
  }

  /** Starts a manager with these settings, and no agent. */
  static async start(settings = "") {
    const cluster = new Cluster(await mkdtemp(join(tmpdir(), "creel-browser-")));
    await writeFile(join(cluster.dir, "creel.toml"), settings);
    await cluster.#daemon("manager", "--config", "creel.toml");
    return cluster;
  }

  /** @param {string} name @param {string[]} options */
  agent(name, ...options) {
    return this.#daemon("agent", "--name", name, ...options);
  }

  /** Runs a command, and gives its output. @param {string[]} args */
  async creel(...args) {
    const options = { env: this.env, cwd: this.dir, timeout: PATIENCE_MS };
    return (await promisify(execFile)(CREEL, args, options)).stdout.trim();
  }

  /** Submits a script, and gives the application's id. @param {string} script @param {string[]} options */
  run(script, ...options) {
    return this.creel("run", "--detach", ...options, "--", "sh", "-c", script);
  }

  /** The pages' address, and a link that logs in once. @returns {Promise<{url: string, link: string}>} */
  async web() {
    return JSON.parse(await this.creel("web", "--json"));
  }

  async stop() {
    for (const daemon of this.#daemons.reverse()) await end(daemon);
    await rm(this.dir, { recursive: true, force: true });
  }

  /** @param {string[]} args */
  async #daemon(...args) {
    const daemon = spawn(CREEL, args, {
      env: this.env,
      cwd: this.dir,
      stdio: ["ignore", "ignore", "pipe"],
    });
    this.#daemons.push(daemon);
    let said = "";
    await new Promise((resolve, reject) => {
      createInterface(daemon.stderr).on("line", (line) => {
        said += `${line}\n`;
        if (line.includes("is ready")) resolve(null);
      });
      daemon.on("error", reject).on("close", () => reject(new Error(`${args[0]} ended:\n${said}`)));
    });
    return daemon;
  }
}

/** @param {import("node:child_process").ChildProcess} daemon */
export async function end(daemon) {
  if (daemon.exitCode === null && daemon.kill()) await once(daemon, "exit");
}

/** Starts the Chromium that `CHROMIUM` or the path has. It can reach nothing but loopback. */
export function launch() {
  const executablePath =
    process.env.CHROMIUM ?? execFileSync("which", ["chromium"]).toString().trim();
  const quiet = ["background-networking", "component-update", "sync", "quic", "gpu"];
  const args = quiet.map((feature) => `--disable-${feature}`);
  args.push("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
  return chromium.launch({ executablePath, args });
}

/**
 * A tab with storage of its own. The test fails if a script throws, opens a dialog, breaks the
 * content security policy or asks for anything from elsewhere.
 * @param {import("node:test").TestContext} test
 * @param {import("playwright-core").Browser} browser
 * @param {import("playwright-core").BrowserContextOptions} [options]
 */
export async function tab(test, browser, options) {
  const context = await browser.newContext({ viewport: { width: 1440, height: 900 }, ...options });
  context.setDefaultTimeout(PATIENCE_MS);
  const page = await context.newPage();
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(String(error.stack)));
  page.on("dialog", (dialog) => faults.push(`a dialog: ${dialog.message()}`) && dialog.dismiss());
  page.on("request", (request) => {
    if (!/^(http:\/\/127\.0\.0\.1:|file:|blob:)/.test(request.url())) faults.push(request.url());
  });
  page.on("console", (message) => {
    const isRefusal = message.text().startsWith("Failed to load resource");
    if (message.type() === "error" && !isRefusal) faults.push(message.text());
  });
  test.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  return page;
}

/**
 * Opens a page by a link from `creel web`, and waits for its heading.
 * @param {import("playwright-core").Page} page @param {Cluster} cluster
 */
export async function logIn(page, cluster, path = "/") {
  const { url, link } = await cluster.web();
  await page.goto(new URL(path, url) + new URL(link).hash);
  await page.locator(".frame :is(h1, .failure)").waitFor();
}
