import { expect, test, type Page } from "@playwright/test";

const heading = (page: Page) => page.getByRole("heading");

async function answer(page: Page, link: string, account: string, button: string) {
  await page.goto(link);
  await page.getByLabel("Account").fill(account);
  await page.getByRole("button", { name: button }).click();
}

test("an account's owner logs in by a link that works once", async ({ page }) => {
  const link = process.env.INLET_LINK_ADA ?? "";
  await page.goto(link.slice(0, -1) + (link.endsWith("0") ? "1" : "0"));
  await expect(heading(page)).toHaveText("This link isn't valid");

  await answer(page, link, "ada", "Deny");
  await expect(heading(page)).toHaveText("Not connected");
  await answer(page, link, "ada", "Allow");
  await expect(heading(page)).toHaveText("Connected");

  await page.reload();
  await expect(heading(page)).toHaveText("This link isn't valid");
  await page.goto(link);
  await expect(heading(page)).toHaveText("This link isn't valid");
});

test("a login's state is refused for another connection", async ({ page, request }) => {
  const link = process.env.INLET_LINK_BO ?? "";
  const redirect = await request.get(link, { maxRedirects: 0 });
  const issuer = new URL(redirect.headers().location ?? "");
  issuer.searchParams.set("state", issuer.searchParams.get("state")?.replace(".bo.", ".waiting.") ?? "");
  await answer(page, issuer.href, "bo", "Allow");
  await expect(heading(page)).toHaveText("This link isn't valid");

  await answer(page, link, "bo", "Allow");
  await expect(heading(page)).toHaveText("Connected");
});

test("a single account's owner logs in", async ({ page }) => {
  await answer(page, process.env.INLET_LINK ?? "", "cy", "Allow");
  await expect(heading(page)).toHaveText("Connected");
});
