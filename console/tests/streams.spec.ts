import { expect } from "@playwright/test";
import { buildSchema, graphql } from "graphql";
import { button, expectAccessible, go, importAll, save, section, test } from "./inlet";
import { PEOPLE } from "./packages";

test("a GraphQL query is built from the schema and by completion, run, saved and imported", async ({ page, inlet }) => {
  const schema = buildSchema(`
    type Query { people(team: String): [Person!]! }
    type Person { id: ID!, name: String, age: Int, team: String }
  `);
  const everyone = [
    { id: "1", name: "Ada", age: 36, team: "red" },
    { id: "2", name: "Grace", age: 45, team: "blue" },
  ];
  const rootValue = { people: ({ team }: { team?: string }) => everyone.filter((it) => !team || it.team === team) };
  const action = "api: graphql\n        query: '{ people { id } }'\n        records: data.people\n";
  await inlet.serve(PEOPLE.replace(/path: \/people.*next \}\n/s, action), (_, body) => {
    const { query: source, variables: variableValues, operationName } = JSON.parse(body);
    return graphql({ schema, rootValue, source, variableValues, operationName });
  });
  await inlet.visit("/mappings/people/graphql");
  const query = page.getByRole("textbox", { name: "Query" });
  await section(page, "Schema").getByRole("checkbox", { name: /^age/ }).check();
  await expect(query).toHaveText(/people \{\s*id\s*age\s*\}/);

  await query.fill("query Team($team: String) { people(team: $team) { id age n } }");
  for (const key of ["End", ...Array(4).fill("ArrowLeft"), "Escape", "Control+Space"]) await query.press(key);
  await page.getByRole("option", { name: /^name/ }).click();
  await page.getByLabel("Operation").selectOption("Team");
  await page.getByRole("textbox", { name: "Variables" }).fill('{ "team": "blue" }');
  await button(page, "Run query").click();
  await expect(section(page, "Answer")).toContainText('"name": "Grace"');
  await expect(section(page, "Answer")).not.toContainText("Ada");
  await expectAccessible(page);

  await save(page, 2);
  await importAll(page, "hr", "Succeeded");
  expect(await inlet.records("person")).toMatchObject([{ name: "Grace", age: 45 }]);
});

test("paging and a filter are tried against the source, and one draft holds both", async ({ page, inlet }) => {
  await inlet.serve(PEOPLE, ({ searchParams }) => {
    const number = Number(searchParams.get("page") ?? 1);
    return { data: number > 2 ? [] : [{ id: number, name: searchParams.get("q") ?? "Ada" }] };
  });
  await inlet.visit("/mappings/people/pagination");
  await page.getByLabel("Pages follow by").selectOption("page");
  await page.getByLabel("Parameter", { exact: true }).fill("page");
  // The last two find out whether pages count from 0.
  const requests = [/First.*page=1$/, /page=2$/, /page=3$/, /page=0$/, /page=1$/];
  await expect(section(page, "Requests").getByRole("listitem")).toHaveText(requests);

  await go(page, "Source");
  await page.getByLabel("Insert column into filter").selectOption("name");
  await page.keyboard.type(" is set");
  await page.getByLabel("Parameter for the filter").fill("q");
  await button(page, "Test").click();
  await expect(section(page, "Try it").getByRole("cell", { name: "name is set" }).first()).toBeVisible();
  await page.getByLabel("Parameter for the filter").fill("r");
  await expect(section(page, "Try it").getByRole("cell")).toHaveCount(0);
  await save(page, 2);
  expect(await inlet.pulled()).toMatch(/pagination: \{ type: page, param: page \}.*filter: name is set/s);
});

test("a new mapping gets its root, key, types and columns from a sampled response", async ({ page, inlet }) => {
  const teams = [
    { code: "A-1", title: "Red", size: 4, founded: "2020-01-31", internal: "x" },
    { code: "A-2", title: "Blue", size: 4, founded: "2021-06-15", internal: "x" },
  ];
  await inlet.serve(PEOPLE, ({ pathname }) =>
    pathname === "/teams" ? { notes: [{ a: 1 }], result: { teams } } : { data: [] },
  );
  await go(page, "Mappings");
  await button(page, "Add mapping").click();
  await page.getByLabel("Name", { exact: true }).fill("Teams");
  await page.getByLabel("Reads").selectOption({ label: "A new endpoint" });
  await page.getByLabel("Path").fill("/teams");
  await button(page, "Add").click();

  await button(page, "Sample one").click();
  await page.getByLabel("Root").selectOption("result.teams");
  await page.getByLabel("code is part of the key").check();
  await button(page, "Keep all").click();
  await page.getByLabel("Keep internal").uncheck();
  await page.getByLabel("Type of size").selectOption("text");
  await expectAccessible(page);
  await save(page, 2);
  await go(page, "Keys");
  await expect(section(page, "Likely keys").getByRole("row").nth(1)).toContainText(/^code.*In use$/);

  await importAll(page, "hr", "Succeeded");
  const red = (await inlet.records("teams")).find(({ code }) => code === "A-1");
  expect(red).toMatchObject({ title: "Red", size: "4", founded: "2020-01-31" });
  expect(red).not.toHaveProperty("internal");
});

const CELONIS = `key: mining
entities: [{ key: order, fields: { number: text } }]
connectors:
  - key: celonis
    catalog: true
    streams:
      - { key: orders, action: table, args: { columns: '"Orders"."ID" AS "id"' } }
    imports:
      mappings:
        - { key: orders, entity: order, match: [{ field: number, expr: id }] }
`;

test("a PQL filter is built from the model's columns, and tested by Celonis", async ({ page, inlet }) => {
  let pql = "";
  const celonis = ({ pathname }: URL, body: string): unknown => {
    if (pathname.endsWith("/tables"))
      return [
        { id: "t1", name: "Orders" },
        { id: "t2", name: "LFA1", alias: "Vendors" },
      ];
    if (pathname.endsWith("/columns")) return pathname.includes("/t1/") ? [{ name: "ID" }] : [{ name: "Country" }];
    if (pathname.endsWith("/query")) return ((pql = JSON.parse(body).dataCommand.commands[0].queries[0]), { id: "e1" });
    if (pathname.endsWith("/result")) return pql === `FILTER "Vendors"."Country" = 'DE';` ? "id\nO-2\n" : "id\nO-1\n";
    if (pql.endsWith("=;")) return { exportStatus: "FAILED", message: "Syntax error near the end" };
    return { exportStatus: "DONE", exportChunks: 1 };
  };
  const settings = { CELONIS_TOKEN: "a-secret-token", CELONIS_DATA_POOL: "p", CELONIS_DATA_MODEL: "m" };
  await inlet.serve(CELONIS, celonis, (url) => ({ CELONIS_URL: url, ...settings }));
  await inlet.visit("/mappings/orders/source");
  const insert = page.getByLabel("Insert column into filter");
  await expect(insert.getByRole("option")).toHaveText(["Insert column", '"Orders"."ID"', '"Vendors"."Country"']);
  await insert.selectOption('"Vendors"."Country"');
  await page.keyboard.type(" =");
  await button(page, "Test").click();
  await expect(section(page, "Try it")).toContainText("Syntax error near the end");

  await page.getByRole("textbox", { name: "Filter", exact: true }).fill(`"Vendors"."Country" = 'DE'`);
  await button(page, "Test").click();
  await expect(section(page, "Try it").getByRole("cell", { name: "O-2" })).toBeVisible();
  await save(page, 2);
  await importAll(page, "celonis", "Succeeded");
  expect(await inlet.records("order")).toMatchObject([{ number: "O-2" }]);
});
