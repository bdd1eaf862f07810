// The console as the stack's `api` function serves it. tests/tests/stack/console.rs deploys it and names it.

import { addressOf, button, listen, test } from "./inlet";
import { SHOP, connectShop } from "./journeys";

test("a system is connected, mapped, imported and scheduled through the deployed function", async ({ page }) => {
  test.slow();
  const shop = await listen(SHOP);
  await page.goto(`${process.env.INLET_CONSOLE}`);
  await page.getByLabel("Token").fill(`${process.env.INLET_TOKEN}`);
  await button(page, "Sign in").click();
  await connectShop(page, addressOf(shop)).finally(() => shop.close().closeAllConnections());
});
