import { expect } from "@playwright/test";
import { button, entityField, expectAccessible, go, section, test } from "./inlet";
import { PEOPLE } from "./packages";

const MARKUP = `<img src=x onerror=alert(1)><b id=injected>bold</b>`;

test("markup in a source's values stays text on every page", async ({ page, inlet }) => {
  let rows: object[] = ["1", "2", "3", "4", "5"].map((id) => ({ id: id + MARKUP, name: MARKUP }));
  await inlet.serve(PEOPLE, () => ({ data: rows }));
  await inlet.command("run");
  rows = [
    { id: `1${MARKUP}`, name: `new ${MARKUP}`, [MARKUP]: MARKUP },
    { id: `2${MARKUP}`, age: MARKUP },
  ];
  await inlet.command("run");
  const expectText = async (where: string, within = page.locator("body")): Promise<void> => {
    await expect(within.getByText(MARKUP).first(), where).toBeVisible();
    await expect(page.locator("#injected, img[src=x]"), where).toHaveCount(0);
  };

  await page.reload();
  await go(page, "Runs");
  await page.getByRole("row").nth(1).getByRole("link").click();
  await expectText("changes", section(page, "Changes"));
  await go(page, /^Open items/, /Held deletes/);
  await expectText("held deletes", page.getByRole("table"));
  await go(page, /Rejected/);
  await page.getByText("The row as the source sent it").click();
  await expectText("a rejected row", page.locator("details"));
  await go(page, "Records");
  await page.getByRole("row").nth(1).getByRole("link").click();
  await expectText("a record", page.getByRole("dialog").getByRole("table"));
  await inlet.visit("/mappings/people");
  await expectText("source fields", section(page, "Source fields"));
  await expectText("the preview", section(page, "Preview"));
  await entityField(page, "name").click();
  await expectText("an expression's results", section(page, "Entity fields"));
  await go(page, "Source");
  await button(page, "Test").click();
  await expectText("a trial", section(page, "Try it"));
  await go(page, "Response");
  await button(page, "Sample one").click();
  await expectText("columns", section(page, "Columns"));
});

const TABS =
  "fields source target endpoint pagination parameters errors dependencies keys composite deletes routing health more";

const PAGES = {
  light: [
    "",
    "/mappings",
    "/connectors/shop",
    "/runs",
    "/items",
    "/records",
    "/versions",
    "/entities",
    "/connect",
  ].concat(TABS.split(" ").map((tab) => `/mappings/orders/${tab}`)),
  dark: ["", "/items", "/runs", "/mappings/lines"],
};

for (const colorScheme of ["light", "dark"] as const) {
  test(`the pages are accessible in the ${colorScheme} theme`, async ({ page, inlet }) => {
    await page.emulateMedia({ colorScheme });
    await inlet.demo();
    for (const path of PAGES[colorScheme]) {
      await inlet.visit(path);
      await expect(page.getByRole("heading", { level: 1 })).toBeVisible();
      await expectAccessible(page);
      await expect(page.getByRole("alert"), path).toHaveCount(0);
    }
  });
}

test("a wide source keeps the entity in sight, and no page is wider than a phone", async ({ page, inlet }) => {
  const row = Object.fromEntries(Array.from({ length: 80 }, (_, column) => [`column${column}`, column]));
  await inlet.serve(PEOPLE, () => ({ data: [{ id: 1, name: "Ada", ...row }] }));
  await inlet.command("run");
  await inlet.visit("/mappings/people");
  await page.locator('[data-source="column79"]').scrollIntoViewIfNeeded();
  await expect(entityField(page, "age")).toBeInViewport();
  await expect(section(page, "Preview").getByRole("heading")).toBeInViewport();

  await page.setViewportSize({ width: 375, height: 700 });
  for (const path of [
    "",
    "/mappings",
    "/mappings/people",
    "/mappings/people/errors",
    "/entities",
    "/connect",
    "/runs",
    "/records",
    "/versions",
  ]) {
    await inlet.visit(path);
    await expect(page.getByRole("heading", { level: 1 })).toBeVisible();
    await expect(page.getByRole("status", { name: "Loading" })).toHaveCount(0);
    expect(await page.evaluate(() => document.documentElement.scrollWidth), path).toBe(375);
    await expect(page.getByRole("link", { name: "Versions" })).toBeInViewport({ ratio: 1 });
  }
});
