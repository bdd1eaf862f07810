import { expect } from "@playwright/test";
import { button, expectAccessible, figure, go, section, test } from "./inlet";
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
    "Edited here From address.city in customers",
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
