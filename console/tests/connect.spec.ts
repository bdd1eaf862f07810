// From an empty folder to a running sync, touching no file.

import { expect } from "@playwright/test";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { addressOf, button, expectAccessible, figure, go, importAll, listen, save, section, test } from "./inlet";
import { SHOP, connectShop, expectScheduled } from "./journeys";

const TOOLS = join(import.meta.dirname, "../../tests/tools");

test("a REST API with a nested list and a dependent endpoint", async ({ page, inlet }) => {
  await inlet.empty();
  await expect(page.getByRole("heading", { name: "Connect a system" })).toBeVisible();
  await expectAccessible(page);
  await connectShop(page, await inlet.source(SHOP));
  const orders = await inlet.records("order");
  expect(await inlet.records("payments")).toContainEqual(
    expect.objectContaining({ amount: 2.5, parent: orders.find(({ sourceId }) => sourceId === 2)?.id }),
  );
  expect(await inlet.pulled()).not.toContain("the-shops-token");

  await inlet.visit("/mappings/payments/keys");
  await button(page, /^Use /).last().click();
  await expect(page.getByRole("group", { name: "The row's key" }).getByLabel("Field").first()).toHaveValue("parentId");
});

test("a workbook, and the next week's file from the overview", async ({ page, inlet }) => {
  await inlet.empty();
  await page.getByLabel("A file").check();
  await page.getByLabel("A workbook").setInputFiles(workbook("week1.xlsx", "2.50"));
  await page.getByLabel("Name", { exact: true }).fill("prices");
  await button(page, "Continue").click();
  await page.getByLabel("After the first import, sync").selectOption("60");
  await button(page, "Add 1 stream and preview").click();
  await expect(section(page, "Preview").getByRole("row")).toHaveCount(4);
  await expect(page.getByRole("navigation", { name: "Parts of the mapping" })).not.toContainText(
    /Pagination|GraphQL|Error rules/,
  );
  await save(page, 3);
  await importAll(page, "prices", "Succeeded");
  await expectScheduled(page, "prices");

  await page
    .getByLabel("Upload a new file")
    .setInputFiles({ name: "notes.docx", mimeType: "text/plain", buffer: Buffer.from("x") });
  await expect(page.getByRole("alert")).toContainText("names no format");
  await page.getByLabel("Upload a new file").setInputFiles(workbook("Week 2 (final).xlsx", "2.75"));
  await expect(section(page, "prices")).toContainText("1 updated");
});

function workbook(name: string, price: string): { name: string; mimeType: string; buffer: Buffer } {
  const rows = [
    ["SKU", "Name", "Price"],
    ["A-1", "Tea", price],
    ["A-2", "Coffee", "4.10"],
    ["A-3", "Cocoa", "3.20"],
  ];
  const python = join(execFileSync(join(TOOLS, "install"), ["openpyxl"]).toString().trim(), "bin/python");
  const script =
    "import io, json, sys, openpyxl\nbook, out = openpyxl.Workbook(), io.BytesIO()\nfor row in json.loads(sys.argv[1]): book.active.append(row)\nbook.save(out)\nsys.stdout.buffer.write(out.getvalue())";
  return {
    name,
    mimeType: "application/octet-stream",
    buffer: execFileSync(python, ["-c", script, JSON.stringify(rows)]),
  };
}

test("customers' accounts by OAuth, which are then listed, filtered, tested and removed", async ({
  page,
  context,
  inlet,
}) => {
  await inlet.empty();
  const free = await listen(() => 404);
  const url = addressOf(free);
  await once(free.close(), "close");
  const modules = join(execFileSync(join(TOOLS, "install"), ["oidc-provider"]).toString().trim(), "node_modules");
  const issuer = spawn(
    "node",
    [join(TOOLS, "oauth-issuer.cjs"), new URL(url).port, `${new URL(inlet.link).origin}/oauth/callback`],
    { env: { ...process.env, NODE_PATH: modules }, stdio: "ignore" },
  );
  const logIn = async (key: string): Promise<void> => {
    await page.getByLabel("Key", { exact: true }).fill(key);
    await page.getByLabel("Client id").fill("inlet");
    await page.getByLabel("Client secret").fill("marked-client-secret");
    await button(page, "Get a login link").click();
    const owner = await (await context.browser()?.newContext())?.newPage();
    await owner?.goto(await page.getByLabel("The login link").inputValue());
    await owner?.getByLabel("Account").fill(key);
    await owner?.getByRole("button", { name: "Allow" }).click();
  };
  try {
    await expect
      .poll(
        () =>
          fetch(url).then(
            () => true,
            () => false,
          ),
        { timeout: 30_000 },
      )
      .toBe(true);
    await page.getByLabel("An API's address").check();
    await page.getByLabel("Address", { exact: true }).fill(`${url}/api/contacts`);
    await page.getByLabel("Login", { exact: true }).selectOption("login");
    await page.getByLabel("Address of the login page").fill(`${url}/auth?prompt=consent`);
    await page.getByLabel("Address for tokens").fill(`${url}/token`);
    await page.getByLabel("Scopes").fill("openid offline_access");
    await page.getByLabel("Name", { exact: true }).fill("crm");
    await page.getByRole("switch").check();
    await button(page, "Continue").click();
    await logIn("ada");
    await page.getByLabel("After the first import, sync").selectOption("60");
    await button(page, "Add 1 stream and preview").click();
    await expect(section(page, "Preview")).toContainText("ada 1");
    await save(page, 3);
    await importAll(page, "crm", "Succeeded");
    await expectScheduled(page, "crm");

    await go(page, "Connections");
    await button(page, "Connect crm").click();
    await logIn("bo");
    const row = page.getByRole("row", { name: /bo crm/ });
    await expect(row.getByRole("cell").nth(2)).toHaveText("2");
    await button(row, "Test").click();
    await expect(row).toContainText("The source answers");
    await expectAccessible(page);
    await page.getByLabel("Show one connection").fill("bo");
    await page.keyboard.press("Enter");
    await go(page, "Overview");
    await expect(figure(page, "Records in sync")).toHaveText("2");
    await go(page, "Records");
    await expect(page.getByRole("cell", { name: /^(ada|bo) \d/ })).toHaveText([/bo/, /bo/]);
    await go(page, "Connections");
    await button(row, "Remove").click();
    await button(page, "Erase its credentials").click();
    await expect(row).toHaveCount(0);
  } finally {
    issuer.kill();
  }
});

test("a built-in connector, beside an entity of the same name", async ({ page, inlet }) => {
  const repository = { id: 7, name: "inlet", full_name: "us/inlet", owner: { login: "us" } };
  await inlet.serve("key: app\nentities: [{ key: repository, fields: { n: text } }]\n", () => 404);
  const gitea = await listen(({ pathname, searchParams }, _, { authorization }) => {
    if (!authorization?.endsWith("a-token")) return 401;
    const rows = /repos(\/search)?$/.test(pathname) && Number(searchParams.get("page") ?? 1) === 1 ? [repository] : [];
    return pathname.endsWith("search") ? { ok: true, data: rows } : rows;
  });
  await page.getByLabel(/^Gitea/).check();
  await page.getByLabel("GITEA_URL").fill(addressOf(gitea));
  for (const other of await page.getByLabel(/^GITEA_(?!URL)/).all()) await other.fill("us");
  await button(page, "Continue").click();
  await page.getByLabel("GITEA_TOKEN").fill("a-token");
  await button(page, "Connect").click();
  await button(page, /^Add \d+ streams and preview/).click();
  await save(page, 3);
  await importAll(page, "gitea", "Succeeded");
  gitea.close();
  expect(await inlet.records("repository2")).toMatchObject([{ sourceId: 7 }]);
});

test("a file with an odd name, encoding and key, whose local edits show what it says", async ({ page, inlet }) => {
  await inlet.empty();
  await page.getByLabel("A file").check();
  await page
    .getByLabel("A workbook")
    .setInputFiles({ name: "old.db", mimeType: "text/plain", buffer: Buffer.from("x") });
  await button(page, "Continue").click();
  await expect(page.getByRole("alert")).toContainText("names no format");
  const buffer = Buffer.from("Art.-Nr.;Name\nA-1;Müsli\nA-2;Käse\n", "latin1");
  await page.getByLabel("Upload a new file").setInputFiles({ name: "Preise Müller.csv", mimeType: "text/csv", buffer });
  await expect(page.getByRole("alert")).toContainText("Choose its encoding");
  await expect(page.getByText("Preise Müller.csv").first()).toBeVisible();
  await page.getByLabel("Encoding").selectOption("windows-1252");
  await button(page, "Look").click();
  await button(page, "Add 1 stream and preview").click();
  await expect(section(page, "Preview")).toContainText("Müsli");

  await go(page, "Mappings");
  await button(page, "Add mapping").click();
  await page.getByLabel("Name", { exact: true }).fill("again");
  await page.getByLabel("A row's key").fill("Art.-Nr.");
  await button(page, "Add").click();
  await expect(section(page, "Preview")).toContainText("A-2");
  await save(page, 3);
  await importAll(page, "old", "Succeeded");
  await inlet.sql("UPDATE preiseMuller SET name = 'Edited' WHERE name = 'Käse'");
  expect(await inlet.command("edits", "preiseMuller")).toContain("Käse");
});

test("a database that the console may not reach is refused, and not shown as connected", async ({ page, inlet }) => {
  await inlet.empty();
  await page.getByLabel("A database", { exact: true }).check();
  await button(page, "Continue").click();
  await page.getByLabel("Url").fill("sqlite:inlet.db");
  await button(page, "Connect").click();
  await expect(page.getByRole("alert")).toContainText("can't name a file");
  expect(await inlet.command("connections", "--json")).toBe("");
});

test("an Airbyte manifest, and then an OpenAPI description", async ({ page, inlet }) => {
  await inlet.empty();
  const url = await inlet.source(({ pathname }, _, headers) => {
    if (![headers.authorization, headers["x-key"]].join().includes("the-shops-token")) return 401;
    return { "/orders": { data: [{ id: 1, total: 2.5 }] }, "/v2/users": [{ id: 7, name: "Ada" }] }[pathname] ?? 404;
  });
  const connect = async (name: string, content: object, stream: string): Promise<void> => {
    await page.getByLabel("A manifest or a description").check();
    const buffer = Buffer.from(JSON.stringify(content));
    await page.getByLabel("An Airbyte manifest").setInputFiles({ name, mimeType: "application/json", buffer });
    await page.getByLabel("Address of the API").fill(url);
    await button(page, "Continue").click();
    await page.getByLabel(/token/i).fill("the-shops-token");
    await button(page, "Connect").click();
    await expect(page.getByLabel(`Import ${stream}`)).toBeVisible();
    await button(page, "Add 1 stream and preview").click();
    await expect(section(page, "Preview").getByRole("row")).toHaveCount(2);
  };
  const requester = {
    url_base: url,
    path: "/orders",
    authenticator: { type: "BearerAuthenticator", api_token: "{{ config.token }}" },
  };
  const manifest = {
    type: "DeclarativeSource",
    spec: { connection_specification: { required: ["token"], properties: { token: { airbyte_secret: true } } } },
    streams: [{ name: "orders", retriever: { requester, record_selector: { extractor: { field_path: ["data"] } } } }],
  };
  await connect("shop.json", manifest, "orders");
  await save(page, 3);
  await importAll(page, "shop", "Succeeded");
  expect(await inlet.records("order")).toEqual([expect.objectContaining({ total: 2.5 })]);

  const schema = { type: "array", items: { properties: { id: { type: "integer" } } } };
  const description = {
    swagger: "2.0",
    basePath: "/v2",
    securityDefinitions: { key: { type: "apiKey", in: "header", name: "X-Key" } },
    paths: { "/users": { get: { responses: { 200: { schema } } } } },
  };
  await inlet.visit("/connect");
  await connect("staff.json", description, "users");
  await save(page, 5);
  await importAll(page, "staff", "Succeeded");
  expect(await inlet.records("user")).toEqual([expect.objectContaining({ name: "Ada" })]);
  expect(await inlet.pulled()).not.toContain("the-shops-token");
});
