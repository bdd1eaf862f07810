// What both the local console and the deployed one are taken through.

import { expect } from "@playwright/test";
import type { Page } from "@playwright/test";
import { button, figure, go, importAll, review, save, section } from "./inlet";
import type { Source } from "./inlet";

const ORDERS = [1, 2, 3].map((id) => ({
  id,
  customer: `Customer ${id}`,
  lines: [1, 2].map((no) => ({ id: id * 10 + no, sku: `S-${no}` })),
}));

export const SHOP: Source = ({ pathname }, _, { authorization }) => {
  if (authorization !== "Bearer the-shops-token") return 401;
  if (pathname === "/api/orders") return { data: ORDERS };
  const order = /^\/api\/orders\/(\d)\/payments$/.exec(pathname)?.[1];
  return order ? { payments: [{ id: 1, amount: `${order}.50` }] } : 404;
};

export async function expectScheduled(page: Page, importer: string): Promise<void> {
  await go(page, "Overview");
  await expect(section(page, importer).getByRole("switch", { name: "Automatic sync every hour" })).toBeChecked();
  await expect(section(page, importer)).toContainText(/Next in/);
}

/** From "Connect a system" to a scheduled sync of orders, their nested lines, and the payments of each. */
export async function connectShop(page: Page, url: string): Promise<void> {
  await page.getByLabel("An API's address").check();
  await page.getByLabel("Address", { exact: true }).fill(`${url}/api/orders`);
  await page.getByLabel("Login").selectOption("bearer");
  await page.getByLabel("Name", { exact: true }).fill("shop");
  await button(page, "Continue").click();
  await page.getByLabel("Token").fill("a-wrong-token");
  await button(page, "Connect").click();
  await expect(page.getByRole("alert")).toContainText("401");
  await button(page, "Change credentials").click();
  await page.getByLabel("Token").fill("the-shops-token");
  await button(page, "Connect").click();
  await expect(page.getByRole("row", { name: /^orderLines/ })).toContainText("of each in orders");
  await page.getByLabel("After the first import, sync").selectOption("60");
  await button(page, "Add 2 streams and preview").click();
  await expect(section(page, "Preview").getByRole("row").nth(1)).toContainText(/Create.*Customer 1/);

  await go(page, "Mappings");
  await button(page, "Add mapping").click();
  await page.getByLabel("Name", { exact: true }).fill("payments");
  await page.getByLabel("Reads").selectOption({ label: "A new endpoint" });
  await page.getByLabel("Path").fill("/orders/{order}/payments");
  await page.getByLabel("Once for each row of").selectOption("orders");
  await button(page, "Add").click();
  await button(page, "Sample one").click();
  await button(page, "Keep all").click();
  await expect((await review(page)).getByRole("row", { name: /^payments/ })).toHaveText(/full33–/);
  await save(page, 3);
  await expect(section(page, "Draft")).toHaveCount(0);
  await go(page, "Overview");
  await expect(section(page, "shop")).toContainText("Begins after the first import");
  await importAll(page, "shop", "Succeeded");
  await expect(figure(page, "Created")).toHaveText("12");
  await expectScheduled(page, "shop");
}
