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
    `{ target: note, expr: lower(level), map: [{ from: b, to: "Second, for now" }], policy: empty }`,
  );
});

test("suggestions, by rules and by a model, are mapped once they are accepted", async ({ page, inlet }) => {
  let sent = "";
  const reply = JSON.stringify({ fields: [{ target: "age", expr: "n" }] });
  await inlet.serve(
    PEOPLE.replace(/ +fields:\n +- .*/s, ""),
    ({ pathname }, body) => {
      if (pathname === "/people") return { data: [{ id: 1, Name: "Ada", n: 36 }] };
      sent = body;
      return { choices: [{ message: { content: reply } }] };
    },
    (url) => ({ INLET_AI_URL: url, INLET_AI_MODEL: "scripted" }),
  );
  await go(page, "people");
  await button(page, "Suggest").click();
  await expect(page.getByRole("dialog")).toContainText("Nothing was found for age");
  await button(page, "Map 1 field").click();
  await button(page, "Suggest with AI").click();
  await page.getByLabel("Name", { exact: true }).uncheck();
  expect(sent).toBe("");
  await button(page, "Send to the model").click();
  await expect(page.getByRole("dialog")).toContainText("by the model");
  expect([sent.includes('\\"n\\"'), sent.includes('\\"Name\\"')]).toEqual([true, false]);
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
  await expect(section(page, "Catalogue")).toBeVisible();
  await page.getByLabel("Move products to").press("Enter");
  await page.keyboard.press("ArrowDown");
  await expect(section(page, "Catalogue")).not.toContainText("products");
  await button(page, "Catalogue").press("Enter");
  await expect(section(page, "Catalogue")).toContainText("products");
  await save(page, 2);
  await button(page, "Edit Catalogue").click();
  await page.getByLabel("Name").fill("Range");
  await button(page, "Done").click();
  await save(page, 3);
  await expect(section(page, "Range")).toContainText("products");

  await go(page, "Versions");
  await expect(page.locator("del")).toContainText("name: Catalogue");
  await expect(page.locator("ins")).toContainText("name: Range");
  await button(page, /^Version 1/).click();
  await button(page, "Restore").click();
  await button(page, "Save as version 4").click();
  await expect(section(page, "Version 4")).toBeVisible();
  expect(await inlet.pulled()).toBe(original);
});
