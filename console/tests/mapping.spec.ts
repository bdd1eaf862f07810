import { expect } from "@playwright/test";
import {
  button,
  entityField,
  expectAccessible,
  figure,
  go,
  importAll,
  save,
  section,
  sourceField,
  test,
} from "./inlet";
import { PEOPLE } from "./packages";

test("fields are mapped by drag and by click, previewed, saved and imported", async ({ page, inlet }) => {
  await inlet.demo();
  const original = await inlet.pulled();
  await go(page, "customers");
  await expect(sourceField(page, "contact.email")).toContainText("orders@harbour.example");
  await sourceField(page, "contact.email").dragTo(entityField(page, "email"));
  await sourceField(page, "address.country").click();
  await entityField(page, "country").click();
  await expect(section(page, "Preview").getByRole("row", { name: /C-101/ })).toContainText(
    /Update.*orders@harbour.example.*PT/,
  );
  expect((await inlet.records("customer"))[0]).toMatchObject({ email: null });

  await save(page, 2);
  const added = ["email, expr: contact.email", "country, expr: address.country"].map(
    (rule) => `            - { target: ${rule} }\n`,
  );
  expect(await inlet.pulled()).toBe(original.replace("policy: create }\n", `policy: create }\n${added.join("")}`));

  await importAll(page, "Master data", "Partial");
  await expect(figure(page, "Updated")).toHaveText("12");
  await expect(section(page, "Changes").getByRole("row", { name: /C-101/ })).toContainText("orders@harbour.example");
  expect(await inlet.records("customer")).toContainEqual(expect.objectContaining({ number: "C-101", country: "PT" }));
});

test("a field is mapped by keyboard, and its expression is checked as it is typed", async ({ page, inlet }) => {
  await inlet.demo();
  await go(page, "customers");
  await sourceField(page, "level").press("Enter");
  for (const key of ["Tab", "Tab", "Tab", "Tab", "Enter"]) await page.keyboard.press(key);
  await expect(entityField(page, "note")).toContainText("level");

  await page.keyboard.press("Enter");
  const expression = page.getByRole("textbox", { name: "Expression" });
  await expression.fill("lowr(level)");
  await expect(section(page, "Fields").getByRole("alert")).toContainText("Did you mean lower?");
  await expression.fill("lower(level)");
  await button(page, "Add value").click();
  await page.getByLabel("From", { exact: true }).fill("b");
  await page.getByLabel("To", { exact: true }).fill("Second, for now");
  await page.getByLabel("Ownership").selectOption("empty");
  await expect(section(page, "Preview").getByRole("row", { name: /C-101/ })).toContainText("Second, for now");
  await expectAccessible(page);
  await save(page, 2);
  expect(await inlet.pulled()).toContain(
    `{ target: note, expr: lower(level), map: [ { from: b, to: "Second, for now" } ], policy: empty }`,
  );
});

test("suggestions, by rules and by a model, are mapped once they are accepted", async ({ page, inlet }) => {
  const reply = JSON.stringify({ fields: [{ target: "age", expr: "n" }] });
  await inlet.serve(
    PEOPLE.replace(/ +fields:\n +- .*/s, ""),
    ({ pathname }) =>
      pathname === "/people"
        ? { data: [{ id: 1, Name: "Ada", n: 36 }] }
        : { choices: [{ message: { content: reply } }] },
    (url) => ({ INLET_AI_URL: url, INLET_AI_MODEL: "scripted" }),
  );
  await go(page, "people");
  await button(page, "Suggest").click();
  await expect(page.getByRole("dialog")).toContainText("Nothing was found for age");
  await button(page, "Map 1 field").click();
  await button(page, "Suggest with AI").click();
  await expect(page.getByRole("dialog")).toContainText("by the model");
  await button(page, "Map 1 field").click();
  await expect(section(page, "Preview").getByRole("row").nth(1)).toContainText(/Ada.*36/);
});

test("importers are added and renamed, a mapping moves, and an old version is restored", async ({ page, inlet }) => {
  await inlet.demo();
  const original = await inlet.pulled();
  await go(page, "Mappings");
  await button(page, "Add importer").click();
  await page.getByLabel("Name").fill("Catalogue");
  await button(page, "Add").click();
  await page.getByLabel("Move products to").selectOption("catalogue");
  await expect(section(page, "Catalogue")).toContainText("products");
  await button(page, "Edit Catalogue").click();
  await page.getByLabel("Name").fill("Range");
  await button(page, "Save").click();
  await expect(section(page, "Range")).toContainText("products");

  await go(page, "Versions");
  await expect(page.locator("del")).toContainText("name: Catalogue");
  await expect(page.locator("ins")).toContainText("name: Range");
  await button(page, /^Version 1/).click();
  await button(page, "Restore").click();
  await button(page, "Save as version 5").click();
  await expect(section(page, "Version 5")).toBeVisible();
  expect(await inlet.pulled()).toBe(original);
});

test("a save doesn't overwrite a newer version, and can be laid over it", async ({ page, context, inlet }) => {
  await inlet.demo();
  await inlet.visit("/mappings/products/deletes");
  await page.getByLabel("Hold above this percentage").fill("25");

  const colleague = await context.newPage();
  await colleague.goto(page.url().replace("deletes", "health"));
  await colleague.getByLabel("Red from this percentage").fill("40");
  await save(colleague, 2);

  await button(page, "Save").click();
  await button(page, "Load it, and keep my changes on top").click();
  await expect(page.getByRole("alert")).toHaveCount(0);
  await save(page, 3);
  expect(await inlet.pulled()).toMatch(/health: \{ redFailureRate: 40 \}\n +deleteGuard: \{ percent: 25 \}/);
});
