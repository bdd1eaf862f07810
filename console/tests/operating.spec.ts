import { expect } from "@playwright/test";
import { text } from "node:stream/consumers";
import { button, expectAccessible, figure, go, importAll, section, test } from "./inlet";
import { PEOPLE } from "./packages";

test("conflicts show both values, and are decided either way", async ({ page, inlet }) => {
  await inlet.demo();
  await go(page, /^Open items/, /city: changed here/);
  const conflict = (key: string) => page.getByRole("listitem").filter({ hasText: key });
  await expect(conflict("C-103").getByRole("definition")).toHaveText(["Stavanger", "Trondheim"]);
  await button(conflict("C-103"), "Take source").click();
  await expect(conflict("C-103")).toHaveCount(0);
  await button(conflict("C-106"), "Keep local").click();
  await expect(page.getByRole("navigation", { name: "Causes" })).not.toContainText("Conflict");
  const cities = Object.fromEntries((await inlet.records("customer")).map(({ number, city }) => [number, city]));
  expect(cities).toMatchObject({ "C-103": "Trondheim", "C-106": "Gent" });
});

test("held deletes are listed and approved, and that run is undone after its effect is shown", async ({
  page,
  inlet,
}) => {
  await inlet.demo();
  await go(page, /^Open items/, /Held deletes/);
  await expect(page.getByRole("row", { name: /W-01/ })).toContainText("Winter blend");
  await button(page, "Delete all 12").click();
  await button(page.getByRole("dialog"), "Delete").click();
  await expect(page.getByRole("navigation", { name: "Causes" })).not.toContainText("Held deletes");
  expect(await inlet.records("product")).toHaveLength(14);

  await go(page, "Runs");
  await page.getByRole("row").nth(1).getByRole("link").click();
  await expect(figure(page, "Deleted")).toHaveText("12");
  await button(page, "Undo").click();
  await expect(figure(page, "Brought back")).toHaveText("12");
  await expectAccessible(page);
  expect(await inlet.records("product")).toHaveLength(14);
  await button(page, "Undo run").click();
  await expect(page.getByRole("heading", { name: "Undo of Master data" })).toBeVisible();
  await expect(page.getByRole("status").filter({ hasText: /Succeeded|Partial/ })).toBeVisible();
  await expect(section(page, "Changes").getByRole("row", { name: /W-01/ })).toContainText("Created");
  expect(await inlet.records("product")).toHaveLength(26);
});

test("a run that ends behind the confirmation adds nothing to the deletes that it names", async ({ page, inlet }) => {
  let listed = 100;
  await inlet.serve(PEOPLE, () => ({ data: Array.from({ length: listed }, (_, id) => ({ id, name: "Ada" })) }));
  await inlet.command("run");
  listed = 85;
  await inlet.command("run");
  await page.reload();
  await go(page, /^Open items/);
  await button(page, "Delete all 15").click();
  listed = 5;
  await inlet.command("run");
  await expect(page.getByText("95 waiting")).toBeAttached();
  await expect(page.getByRole("dialog")).toContainText("This decides 15 records");
  await button(page.getByRole("dialog"), "Delete").click();
  await expect(button(page, "Delete all 80")).toBeVisible();
  expect(await inlet.records("person")).toHaveLength(85);
});

test("a run shows its progress, and is stopped and continued", async ({ page, inlet }) => {
  let isEndless = true;
  await inlet.serve(PEOPLE, async ({ searchParams }) => {
    const id = Number(searchParams.get("after") ?? 0) + 1;
    await new Promise((resolve) => setTimeout(resolve, 100));
    return { data: [{ id, name: "Ada" }], next: isEndless ? id : null };
  });
  await button(page, "Import").click();
  await button(page, "Start import").click();
  await expect(figure(page, "Read")).not.toHaveText("0");
  await button(page, "Stop").click();
  await expect(page.getByRole("status").filter({ hasText: "Stopped" })).toBeVisible();
  isEndless = false;
  await button(page, "Continue").click();
  await expect(page.getByRole("status").filter({ hasText: "Succeeded" })).toBeVisible();
  await expect(figure(page, "Created")).toHaveText(String((await inlet.records("person")).length));
});

test("automatic sync is switched, and a record says why its field has its value", async ({ page, inlet }) => {
  await inlet.demo();
  await section(page, "Sales").getByRole("switch").click();
  await expect(section(page, "Sales")).not.toContainText("Next");
  expect(await inlet.command("status", "--json")).toMatch(/"importer":"sales".*"sync":false/);
  await go(page, "Records");
  await page.getByRole("row", { name: /C-103/ }).getByRole("link").click();
  await expect(page.getByRole("dialog").getByRole("row", { name: /^city/ })).toContainText(
    /Trondheim.*Edited here From .*address.city.* in customers of version 1/,
  );
});

test("without the token there is only the sign-in", async ({ page, inlet }) => {
  await inlet.demo();
  await button(page, "Sign out").click();
  expect(page.url()).not.toContain("token");
  await page.getByLabel("Token").fill("wrong");
  await button(page, "Sign in").click();
  await expect(page.getByRole("alert")).toHaveText("That is not the token.");
  await expectAccessible(page);
  await page.getByLabel("Token").fill(inlet.link.split("token=")[1] ?? "");
  await button(page, "Sign in").click();
  await expect(figure(page, "Open items")).toContainText("15");
});

test("a double click decides one conflict and starts one run, and the runs say what they were", async ({
  page,
  inlet,
}) => {
  await inlet.demo();
  await inlet.sql("UPDATE customer SET city = 'Oslo' WHERE number = 'C-103'");
  await go(page, /^Open items/, /city: changed here/);
  const conflicts = page.locator(".items > li");
  await expect(conflicts.filter({ hasText: "C-103" })).toContainText(/North Pier Roasters.*HereOslo/);
  await button(conflicts.filter({ hasText: "C-103" }), "Take source").click();
  await expect(page.getByText("your decision wasn't applied")).toBeVisible();
  await button(conflicts.first(), "Take source").dblclick({ delay: 150 });
  await expect(conflicts).toHaveCount(1);
  await go(page, "Overview");
  await button(section(page, "Sales"), "Import").click();
  await button(page, "Start import").dblclick();
  await go(page, "Runs");
  await expect(
    page
      .getByRole("row")
      .filter({ hasText: /Full import|Decision/ })
      .nth(2),
  ).toContainText("Decision");
  await expect(page.getByRole("row").nth(2)).toContainText("Decision");
  await expect(page.getByRole("columnheader", { name: /Conflicts|Held/ })).toHaveCount(2);
});

test("records are found, edits given back, one record synced, all relinked, and rejected rows exported", async ({
  page,
  inlet,
}) => {
  const rows: object[] = [
    ...Array.from({ length: 60 }, (_, id) => ({ id, name: `Person ${id}`, age: id % 2 })),
    { id: 99, age: "old" },
  ];
  const own = PEOPLE.replace(
    "    imports:",
    "      - { key: one, path: '/people/{id}' }\n    streams: [{ key: people, fetchOne: { action: one, args: { id: id } } }]\n    imports:",
  );
  await inlet.serve(own, ({ pathname }) =>
    pathname === "/people" ? { data: rows } : { ...rows[Number(pathname.slice(8))], age: 70 },
  );
  await inlet.command("run");
  await inlet.sql("UPDATE person SET name = 'Mine' WHERE number = '7'");
  await page.reload();
  await go(page, "Records");
  await page.getByLabel("Search records").fill("person 4");
  await page.getByLabel("Filter by field").selectOption("age");
  await page.getByLabel("Equals").fill("1");
  await expect(page.getByRole("row")).toHaveCount(6);
  await page
    .getByRole("row", { name: /Person 41/ })
    .getByRole("link")
    .click();
  await button(page, "Sync this record").click();
  await expect(page.getByRole("dialog").getByRole("row", { name: /^age/ })).toContainText("70");
  await page.keyboard.press("Escape");

  await page.getByLabel("Local edits").check();
  await expect(page.getByRole("row", { name: /Mine/ })).toContainText("Person 7");
  await button(page, "Give back to the source").click();
  await expect(page.getByText("No mapped field has been edited here")).toBeVisible();

  await go(page, /^Open items/);
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Export as CSV").click()]);
  expect(await text(await download.createReadStream())).toContain("99,old");
  await go(page, "Overview");
  await button(page, "Relink").click();
  await button(page, "Start relink").click();
  await expect(page.getByRole("heading", { name: "Relink of hr" })).toBeVisible();
});

test("the overview says why an importer is failing, and a run goes on after a change of the schema", async ({
  page,
  inlet,
}) => {
  let answer: unknown = { data: [{ id: 1, name: "Ada" }] };
  await inlet.serve(PEOPLE.replace("  - key: person\n", "  - key: person\n    table: staff\n"), () => answer);
  await inlet.sql("CREATE TABLE staff (id INTEGER PRIMARY KEY, number TEXT, name TEXT, age INTEGER)");
  await inlet.command("run");
  const good = answer;
  answer = 503;
  await button(page, "Sync now").click();
  await expect(section(page, "hr")).toContainText(/Retrying.*attempt \d of \d, after .*503/s);
  answer = 403;
  await expect(section(page, "hr")).toContainText(/Failing.*403 Forbidden.*see why/s);

  answer = good;
  await inlet.sql("ALTER TABLE staff DROP COLUMN age; ALTER TABLE staff ADD COLUMN age TEXT");
  await importAll(page, "hr", "Failed");
  await expect(page.getByRole("alert")).not.toContainText("--force");
  await button(page, "Continue all the same").click();
  await expect(page.getByRole("status").filter({ hasText: "Succeeded" })).toBeVisible();
});
