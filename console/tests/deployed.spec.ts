// The console as the stack's `api` function serves it. tests/tests/stack/console.rs deploys it and names it.

import { expect } from "@playwright/test";
import { button, entityField, figure, go, importAll, save, section, sourceField, test } from "./inlet";

test("a field is mapped, previewed, saved and imported through the deployed function", async ({ page }) => {
  await page.goto(`${process.env.INLET_CONSOLE}`);
  await page.getByLabel("Token").fill(`${process.env.INLET_TOKEN}`);
  await button(page, "Sign in").click();
  await go(page, "customers");
  await sourceField(page, "name").dragTo(entityField(page, "name"));
  await expect(section(page, "Preview").getByRole("row").nth(1)).toContainText(/Create.*Customer 0/);
  await save(page, 2);
  await importAll(page, "ERP", "Succeeded");
  await expect(figure(page, "Created")).toHaveText("2");
  await go(page, "Records");
  await expect(page.getByRole("cell", { name: "Customer 1" })).toBeVisible();
});
