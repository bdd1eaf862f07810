// A save holds what was meant, and nothing else.

import { expect } from "@playwright/test";
import type { Browser, ElementHandle, Locator, Page } from "@playwright/test";
import { button, entityField, go, importAll, review, save, section, sourceField, test } from "./inlet";
import type { Inlet } from "./inlet";
import { PEOPLE } from "./packages";

const ADA = () => ({
  data: [
    { id: 1, name: "Ada", age: 36, code: "a" },
    { id: 2, name: "Bo", code: "b" },
  ],
});

async function colleague(browser: Browser, inlet: Inlet, path: string): Promise<Page> {
  const page = await (await browser.newContext()).newPage();
  await page.goto(inlet.link.replace("?", `${path}?`));
  return page;
}

test("a default fills only empty values, and the review says what a run would do", async ({ page, inlet }) => {
  await inlet.serve(PEOPLE, ADA);
  await inlet.command("run");
  await inlet.visit("/mappings/people");
  await entityField(page, "age").click();
  await page.getByLabel("Default").fill("1");
  const dialog = await review(page);
  await expect(dialog.getByRole("row", { name: /^people/ })).toHaveText(/full2–11–––––$/);
  await dialog.getByText("Changes among the first").click();
  await expect(dialog.getByRole("row", { name: /Update / })).toContainText("Bo");
  await save(page, 2);
  await importAll(page, "hr", "Succeeded");
  expect((await inlet.records("person")).map(({ age }) => age).sort()).toEqual([1, 36]);
});

test("a draft outlasts tabs, a reload and a sign-out, runs nothing, and is saved once if the answer is lost", async ({
  page,
  inlet,
}) => {
  await inlet.serve(PEOPLE, ADA);
  await inlet.visit("/mappings/people/errors");
  await button(page, "Add rule").click();
  await go(page, "Target");
  await page.getByRole("textbox", { name: "Only rows for which" }).fill("id == 1");
  await page.reload();
  await button(page, "Sign out").click();
  await page.goto(inlet.link);
  await expect(section(page, "Draft")).toBeVisible();
  await inlet.command("run");
  expect(await inlet.records("person")).toHaveLength(2);

  await page.route("**/versions", async (route) => (await route.fetch(), route.abort()), { times: 1 });
  await review(page);
  await button(page, "Save").click();
  await expect(page.getByRole("alert")).toContainText("doesn't answer");
  await save(page, 2);
  expect((await inlet.pulled()).match(/status: 404|where: id == 1/g)).toHaveLength(2);
});

test("two people's changes to one list merge, and a clash is theirs to decide", async ({ page, browser, inlet }) => {
  await inlet.serve(PEOPLE.replace("{ target: name }", "{ target: name, map: [{ from: a, to: A }] }"), ADA);
  const other = await colleague(browser, inlet, "/mappings/people");
  await inlet.visit("/mappings/people");
  for (const [own, letter] of [
    [page, "b"],
    [other, "c"],
  ] as const) {
    await entityField(own, "name").click();
    await button(own, "Add value").click();
    await own.getByLabel("From", { exact: true }).last().fill(letter);
    await own.getByLabel("To", { exact: true }).last().fill(letter.toUpperCase());
    await own.getByLabel("To", { exact: true }).first().fill(`${letter} too`);
  }
  await save(other, 2);
  const clash = (await review(page)).getByRole("group", {
    name: /You have both changed mapping people › fields › name/,
  });
  await expect(clash).toContainText(/Mine\s*b too\s*Theirs\s*c too/);
  await expect(button(page, "Save")).toBeDisabled();
  await clash.getByLabel("Mine").check();
  await save(page, 3);
  expect(await inlet.pulled()).toContain("map: [{ from: a, to: b too }, { from: c, to: C }, { from: b, to: B }]");
});

test("a mistake marks its control in the form's words, and broken YAML isn't saved", async ({ page, inlet }) => {
  await inlet.serve(
    PEOPLE.replace("    actions:", "    headers: { X-Api-Key: a-typed-credential }\n    actions:"),
    ADA,
  );
  await inlet.visit("/mappings/people/deletes");
  await page.getByLabel("Hold above this percentage").fill("20");
  await save(page, 2);
  await go(page, "Source");
  await page.getByLabel("Read in stretches of time").check();
  await page.getByLabel("Days per stretch").fill("");
  await expect(page.getByLabel("Days per stretch")).toHaveAttribute("aria-invalid", "true");
  await expect(section(page, "Source")).toContainText("Days per stretch is needed.");
  await expect(section(page, "Draft")).not.toContainText(/line \d|credential/);
  await page.getByLabel("Read in stretches of time").uncheck();

  await go(page, "Endpoint");
  await page.getByLabel("Method").selectOption("POST");
  await page.getByRole("textbox", { name: "Body" }).fill("json: { a: 1.10 }");
  await page.getByRole("textbox", { name: "Body" }).fill("json: a: b");
  await expect(await review(page)).toContainText("Action people › body");
  await expect(button(page, "Save")).toBeDisabled();
  await page.keyboard.press("Escape");
  await page.getByRole("textbox", { name: "Body" }).fill("json: { a: 1.10 }");
  await save(page, 3);
  await expect(page.getByRole("textbox", { name: "Body" })).toContainText("a: 1.10");
});

test("a shared stream is named and can be copied, and a new key shows its effect", async ({ page, inlet }) => {
  const shared =
    PEOPLE.replace("entities:", "entities:\n  - { key: badge, fields: { number: text } }") +
    "        - { key: badges, stream: people, entity: badge, match: [{ field: number, expr: id }] }\n";
  await inlet.serve(shared, ADA);
  await inlet.command("run");
  await inlet.visit("/mappings/badges/source");
  await page.getByLabel("Max records").fill("1");
  await expect(await review(page)).toContainText("Changes people, badges");
  await page.keyboard.press("Escape");
  await button(page, "Give badges its own stream").click();
  await expect(await review(page)).toContainText("Changes badges, which");
  await save(page, 2);

  await inlet.visit("/mappings/people");
  await sourceField(page, "code").dragTo(entityField(page, "number"));
  await expect(
    (await review(page)).getByRole("group", { name: "Counts per mapping" }).getByRole("row", { name: /^people/ }),
  ).toHaveText(/full2(2|–2)/);
});

test("a saved field's type shows as it is saved, and a child keeps its types", async ({ page, inlet }) => {
  const two =
    PEOPLE.replace("entities:", "entities:\n  - { key: team, fields: { number: text } }") +
    "        - { key: teams, stream: people, entity: team, match: [{ field: number, expr: id }] }\n";
  await inlet.serve(two, ADA);
  await inlet.visit("/mappings/people/response");
  await button(page, "Sample one").click();
  await page.getByLabel("Type of age").selectOption("decimal");
  await expect(page.getByLabel("Type of age")).toHaveValue("decimal");
  await go(page, "Composite");
  await page.getByLabel("The rows are").selectOption("child");
  await page.getByLabel("The parent's field").fill("members");
  await button(page, "Add the array members to team").click();
  await page.getByRole("textbox", { name: "Link" }).fill("id");
  await save(page, 2);
  expect(await inlet.pulled()).toMatch(/age: decimal.*\{ target: age, type: decimal \}/s);

  await page.reload();
  await page.getByLabel("The rows are").selectOption("");
  await save(page, 3);
  expect(await inlet.pulled()).toMatch(
    /key: people, fields: \{ number: text, name: text, age: decimal \}.*entity: people/s,
  );
});

test("the text editor asks before it loses edits, and an old link signs nobody out", async ({ page, inlet }) => {
  await inlet.serve(PEOPLE, ADA);
  await page.goto(inlet.link.replace(/token=.*/, "token=an-old-one"));
  await go(page, "Versions");
  await button(page, "Edit as text").click();
  await page.getByRole("textbox", { name: "The package" }).fill(`# Ours\n${await inlet.pulled()}`);
  await page.keyboard.press("Escape");
  await expect(button(page, "Close and lose these edits")).toBeVisible();
  await button(page, "Apply to the draft").click();
  await save(page, 2);
  expect(await inlet.pulled()).toMatch(/^# Ours/);
});

/** Gives a way to change it back, unless it offers no change. */
async function change(control: ElementHandle): Promise<(() => Promise<unknown>) | undefined> {
  const [kind, value] = await control.evaluate((it: HTMLInputElement): [string, string] => [
    it.type ?? "editor",
    it.value ?? (it.querySelector(".cm-placeholder") ? "" : it.innerText.trimEnd()),
  ]);
  if (kind === "checkbox") return control.click().then(() => () => control.click());
  if (kind !== "select-one") return control.fill(`${value}7`).then(() => () => control.fill(value));
  const other = (
    await control.evaluate((it: HTMLSelectElement) => [...it.options].map((option) => option.value))
  ).findLast((it) => it !== value);
  return other === undefined ? undefined : control.selectOption(other).then(() => () => control.selectOption(value));
}

const FORMS = {
  "a mapping": "source target endpoint pagination parameters errors dependencies keys composite deletes routing health"
    .split(" ")
    .map((tab) => `/mappings/orders/${tab}`),
  "a child, an entity and a connector": [
    "/mappings/lines/composite",
    "/mappings/lines/dependencies",
    "/entities/order",
    "/connectors/shop",
  ],
  "all settings": ["/mappings/customers/more"],
};

for (const [name, paths] of Object.entries(FORMS)) {
  test(`each control of ${name}, changed and changed back, leaves no draft`, async ({ page, inlet }) => {
    await inlet.demo();
    const roundTrips = async (where: string, within: Locator): Promise<void> => {
      await expect(page.getByRole("status", { name: "Loading" })).toHaveCount(0);
      const controls = within.locator(
        ":is(input:not([readonly]), select, [contenteditable=true]):not(form *, [aria-label^=Insert])",
      );
      await expect(
        controls
          .first()
          .or(page.getByRole("button", { name: /^Add/ }))
          .first(),
      ).toBeVisible();
      for (const control of await controls.all()) {
        const label = await control.evaluate((it: HTMLInputElement) => it.labels?.[0]?.textContent ?? it.ariaLabel);
        const changeBack = await change((await control.elementHandle()) as ElementHandle);
        if (changeBack) await expect(section(page, "Draft"), `${where}: ${label}`).toBeAttached({ timeout: 5000 });
        await changeBack?.();
        await expect(section(page, "Draft"), `${where}: ${label}, changed back`).toHaveCount(0, { timeout: 5000 });
      }
    };
    for (const path of paths) {
      await inlet.visit(path);
      await expect(page.locator(`a[aria-current][href$="${path}"]`)).toBeVisible();
      await roundTrips(path, page.locator(".with-side"));
    }
    for (const field of name === "a mapping" ? ["quantity", "product"] : []) {
      await inlet.visit("/mappings/lines");
      await entityField(page, field).click();
      await roundTrips(field, page.locator("li.open"));
    }
  });
}

test("a text edit keeps what another tab has drafted meanwhile", async ({ page, context, inlet }) => {
  await inlet.serve(PEOPLE, ADA);
  await inlet.visit("/versions");
  await button(page, "Edit as text").click();
  const other = await context.newPage();
  await other.goto(inlet.link.replace("?", "/mappings/people/target?"));
  await other.getByRole("textbox", { name: "Only rows for which" }).fill("id == 1");
  await expect(section(other, "Draft")).toBeVisible();
  await page.getByRole("textbox", { name: "The package" }).fill(`# Ours\n${await inlet.pulled()}`);
  await button(page, "Apply to the draft").click();
  await save(page, 2);
  expect(await inlet.pulled()).toMatch(/^# Ours\n[^]*where: id == 1/);
});

test("an unfilled row of a value map, and a grouped thousand, are mistakes", async ({ page, inlet }) => {
  await inlet.serve(PEOPLE, ADA);
  await inlet.visit("/mappings/people");
  await entityField(page, "name").click();
  await button(page, "Add value").click();
  await expect(page.locator(".mark")).toContainText(/to/i);
  await button(page, "Remove value 1").click();
  await go(page, "Source");
  await page.getByLabel("Max records").fill("1.000");
  await expect(page.locator(".mark")).toContainText("whole number");
});
