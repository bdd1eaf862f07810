// What once needed the package's text.

import { expect } from "@playwright/test";
import { buildSchema, graphql } from "graphql";
import { button, entityField, figure, go, importAll, save, section, sourceField, test } from "./inlet";
import { PEOPLE } from "./packages";

const ROWS = () => ({
  data: [{ id: 1, name: "Ada", "area_m²": 4, True: "yes", Address: { City: "Oslo" }, pets: [{ id: 5, kind: "cat" }] }],
});

test("a mapping goes onto an application's table with a second required column", async ({ page, inlet }) => {
  await inlet.serve(PEOPLE, ROWS);
  await inlet.sql("CREATE TABLE flat (id INTEGER PRIMARY KEY, code TEXT NOT NULL, area INTEGER NOT NULL, truth TEXT)");
  await go(page, "Mappings");
  await button(page, "Add mapping").click();
  await page.getByLabel("Name", { exact: true }).fill("flats");
  await page.getByLabel("Writes").selectOption({ label: "A table of your application" });
  await page.getByLabel("The table's name").fill("flat");
  await page.getByLabel("The column that holds the key").fill("code");
  await button(page, "Add").click();
  await page.locator("[data-source*=area_m]").dragTo(entityField(page, "area"));
  await page.locator("[data-source*=True]").dragTo(entityField(page, "truth"));
  await save(page, 2);
  await importAll(page, "hr", "Succeeded");
  expect(await inlet.records("flats")).toMatchObject([{ code: "1", area: 4, truth: "yes" }]);
});

test("entities, fields, actions and mappings are made and removed, and a nested list becomes a table", async ({
  page,
  inlet,
}) => {
  await inlet.serve(PEOPLE, ROWS);
  await inlet.visit("/mappings/people/response");
  await button(page, "Sample one").click();
  await button(page, "Make a table of it").click();
  await button(page, "Add").click();
  await button(page, "Keep all").click();

  await go(page, "Entities", "pets");
  await page.getByRole("group", { name: "kind" }).getByLabel("Type").selectOption("enum");
  await page.getByLabel("Value 1", { exact: true }).fill("cat");
  await page.getByLabel("Name of a new field").fill("needed");
  await button(page, "Add field").click();
  await page.getByRole("group", { name: "needed" }).getByLabel("Required").check();
  await expect(section(page, "Draft").getByRole("alert")).toContainText("needed");
  await go(page, "Mappings", "pets");
  await sourceField(page, "kind").dragTo(entityField(page, "needed"));

  await inlet.visit("/connectors/hr");
  await page.getByLabel("Name of a new action").fill("gone");
  await button(page, "Add action").click();
  await page.getByLabel("Path", { exact: true }).fill("/gone");
  await save(page, 2);
  await importAll(page, "hr", "Succeeded");
  expect(await inlet.records("pets")).toMatchObject([
    { kind: "cat", needed: "cat", parent: (await inlet.records("person"))[0]?.id },
  ]);

  await inlet.visit("/mappings/pets");
  await button(page, "Remove mapping").click();
  await go(page, "Entities", "pets");
  await button(page, "Remove entity").click();
  for (const part of ["streams/pets", "actions/gone"]) {
    await inlet.visit(`/connectors/hr/${part}`);
    await button(page, "Remove").click();
  }
  await save(page, 3);
  expect(await inlet.pulled()).not.toMatch(/pets|gone/);
});

test("a nested column goes into an OData filter", async ({ page, inlet }) => {
  const filters: (string | null)[] = [];
  await inlet.serve(
    PEOPLE.replace(/records: data\n.*\n/, "api: odataV4\n"),
    ({ pathname, searchParams }) => (
      filters.push(searchParams.get("$filter")),
      pathname === "/people" ? { value: ROWS().data } : 404
    ),
  );
  await inlet.visit("/mappings/people/source");
  await page.getByLabel("Insert column into filter").selectOption("Address.City");
  await page.keyboard.type(" = 'Oslo'");
  await button(page, "Test").click();
  await expect.poll(() => filters).toContain("Address/City eq 'Oslo'");
});

test("a GraphQL connection field gets its fields and an optional argument, and errors show", async ({
  page,
  inlet,
}) => {
  const schema = buildSchema(`
    type Query { people: [Team], teams(first: Int!, colour: String): Teams }
    type Teams { nodes: [Team] }
    type Team { id: ID!, name: String }
  `);
  const rootValue = { people: [], teams: ({ colour }: { colour?: string }) => ({ nodes: [{ id: colour }] }) };
  const own = PEOPLE.replace("baseUrl:", "api: graphql\n    baseUrl:").replace(
    /path: \/people.*next \}\n/s,
    "query: '{ people { id } }'\n        records: data.people\n",
  );
  await inlet.serve(own, (_, body) =>
    graphql({ schema, rootValue, source: JSON.parse(body).query, variableValues: JSON.parse(body).variables }),
  );
  await go(page, "Mappings");
  await button(page, "Add mapping").click();
  await page.getByLabel("Name", { exact: true }).fill("teams");
  await page.getByLabel("Reads").selectOption({ label: "A new query" });
  await page.getByLabel("The query's field").fill("teams");
  await button(page, "Add").click();
  await button(page, "Run query").click();
  await expect(section(page, "GraphQL").getByRole("alert")).toContainText("first");

  await button(page, "Leave teams out").click();
  await button(page, /^nodes/).click();
  await page.getByRole("checkbox", { name: /^id/ }).check();
  await page.getByRole("checkbox", { name: /^\$colour/ }).check();
  await page.getByRole("textbox", { name: "Variables" }).fill("{ first: 5, colour: red }");
  await page.getByLabel("Path to the rows").fill("data.teams.nodes");
  await save(page, 2);
  await importAll(page, "hr", "Succeeded");
  await expect(figure(page, "Created")).toHaveText("1");
  expect(await inlet.records("teams")).toMatchObject([{ sourceId: "red" }]);
});
