// Starts the real program for a test, with a source on loopback.

import AxeBuilder from "@axe-core/playwright";
import { test as base, expect } from "@playwright/test";
import type { Locator, Page } from "@playwright/test";
import { execFile, spawn } from "node:child_process";
import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { IncomingHttpHeaders, Server } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";

const BINARY = process.env.INLET_BINARY ?? join(import.meta.dirname, "../../target/debug/inlet");

/** Text is sent as CSV, a number as a status, and anything else as JSON. */
export type Source = (url: URL, body: string, headers: IncomingHttpHeaders) => unknown;

export async function listen(source: Source): Promise<Server> {
  const server = createServer(async (request, response) => {
    const answer = await source(new URL(request.url ?? "", "http://source"), await text(request), request.headers);
    if (typeof answer === "number") response.writeHead(answer).end();
    else if (typeof answer === "string") response.setHeader("content-type", "text/csv").end(answer);
    else response.setHeader("content-type", "application/json").end(JSON.stringify(answer));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  return server;
}

export const addressOf = (server: Server): string => `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

export class Inlet {
  private child?: ChildProcess;
  private server?: Server;
  link = "";

  constructor(
    private readonly folder: string,
    private readonly page: Page,
  ) {}

  /** Opens the console of `inlet demo --serve`. */
  demo(): Promise<void> {
    return this.open(["demo", ".", "--serve"]);
  }

  /** Opens the console of a package in which `SOURCE` stands for the address of `source`. */
  async serve(yaml: string, source: Source, environment: (url: string) => object = () => ({})): Promise<void> {
    const url = await this.source(source);
    await writeFile(join(this.folder, "inlet.yaml"), yaml.replaceAll("SOURCE", url));
    await this.open(["serve"], environment(url));
  }

  /** Opens the console in an empty folder. */
  empty(): Promise<void> {
    return this.open(["serve"]);
  }

  /** Gives its address. */
  async source(source: Source): Promise<string> {
    this.server = await listen(source);
    return addressOf(this.server);
  }

  /** Changes the records as the application would. */
  async sql(statement: string): Promise<void> {
    const script = "import sqlite3, sys; sqlite3.connect('inlet.db', timeout=30).executescript(sys.argv[1])";
    await promisify(execFile)("python3", ["-c", script, statement], { cwd: this.folder });
  }

  async command(...words: string[]): Promise<string> {
    const run = promisify(execFile)(BINARY, words, { cwd: this.folder, env: {} });
    const PARTIAL = 3;
    return (await run.catch((error) => (error.code === PARTIAL ? error : Promise.reject(error)))).stdout;
  }

  async records(entity: string): Promise<Record<string, unknown>[]> {
    const lines = (await this.command("records", entity, "--json")).split("\n").filter(Boolean);
    return lines.map((line) => JSON.parse(line));
  }

  /** The package file, after `inlet pull`. */
  async pulled(): Promise<string> {
    await this.command("pull");
    return readFile(join(this.folder, "inlet.yaml"), "utf8");
  }

  async visit(path: string): Promise<void> {
    await this.page.goto(`${this.link.split("?")[0]}${path}`);
  }

  async stop(): Promise<void> {
    if (this.child?.kill()) await once(this.child, "exit");
    this.server?.close().closeAllConnections();
    await rm(this.folder, { recursive: true });
  }

  private async open(words: string[], environment = {}): Promise<void> {
    const child = spawn(BINARY, [...words, "--port", "0", "--json"], { cwd: this.folder, env: environment });
    const log = text(child.stderr);
    this.child = child;
    for await (const line of createInterface(child.stdout)) {
      const printed = JSON.parse(line);
      if (!printed.url) continue;
      expect(printed.console, "the program was built with its console").toBeTruthy();
      this.link = printed.console;
      return void (await this.page.goto(this.link));
    }
    throw new Error(`inlet ended: ${await log}`);
  }
}

export const test = base.extend<{ inlet: Inlet }>({
  // In every test, the page stays with its own host, throws nothing and opens no alert.
  async page({ page }, use) {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("dialog", (dialog) => void (faults.push(dialog.message()), dialog.dismiss()));
    page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
    page.on("request", (request) => /^https?:\/\/(?!127\.0\.0\.1:)/.test(request.url()) && faults.push(request.url()));
    await use(page);
    expect(faults).toEqual([]);
  },
  async inlet({ page }, use) {
    const inlet = new Inlet(await mkdtemp(join(tmpdir(), "inlet-console-")), page);
    await use(inlet);
    await inlet.stop();
  },
});

export const button = (within: Page | Locator, name: string | RegExp): Locator =>
  within.getByRole("button", { name, exact: true });

export const sourceField = (page: Page, path: string): Locator => page.locator(`[data-source="${path}"]`);

export const entityField = (page: Page, name: string): Locator => page.locator(`[data-target="${name}"]`);

export const section = (page: Page, name: string | RegExp): Locator => page.getByRole("region", { name, exact: true });

export async function go(page: Page, ...links: (string | RegExp)[]): Promise<void> {
  for (const name of links) await page.getByRole("link", { name, exact: true }).first().click();
}

export async function review(page: Page): Promise<Locator> {
  await button(page, "Review and save").click();
  return page.getByRole("dialog", { name: "Save these changes?" });
}

/** Also if the review is open already. */
export async function save(page: Page, version: number): Promise<void> {
  if ((await page.getByRole("dialog").count()) === 0) await review(page);
  await button(page, "Save").click();
  await expect(page.getByText(`Saved as version ${version}`)).toBeVisible();
}

/** From the overview. Ends on the run's page. */
export async function importAll(page: Page, importer: string, status: string): Promise<void> {
  await go(page, "Overview");
  await button(section(page, importer), "Import").click();
  await button(page, "Start import").click();
  await expect(page.getByRole("status").filter({ hasText: status })).toBeVisible();
}

export const figure = (within: Page | Locator, name: string): Locator =>
  within.locator(`.figures dt:text-is("${name}") + dd`);

export async function expectAccessible(page: Page): Promise<void> {
  await expect(page.getByRole("status", { name: "Loading" })).toHaveCount(0);
  const { violations } = await new AxeBuilder({ page })
    .setLegacyMode()
    .options({ resultTypes: ["violations"] })
    .analyze();
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  expect(
    serious.map(({ id, nodes }) => [id, nodes[0]?.html, nodes[0]?.failureSummary]),
    page.url(),
  ).toEqual([]);
}
