// What an edit does to a package's text. These need no browser.

import { expect, test } from "@playwright/test";
import { edit } from "../src/package/document";
import type { Change } from "../src/package/document";

const TEXT = `# About the shop
key: shop
x-paging: &paging { type: page, param: p }   # shared
x-defaults: &defaults
  retries: 007
connectors:
  - key: crm
    <<: *defaults
    pagination: *paging
    params: { version: 1.10, list: [a, b],
              empty: }
    auth:

    actions:
      - { key: a, path: /a, pagination: linkHeader }    # first
      - { key: b, path: "/b" }
  - key: erp
    catalog: true
`;
const CATALOG = { "connectors/erp.yaml": 'actions:\n  - { key: c, body: { json: { n: "5" } } }\n' };
const [CRM, ERP] = [
  ["connectors", { key: "crm" }],
  ["connectors", { key: "erp" }],
];

const CASES: [string, Change, string, string][] = [
  ["a value keeps its quotes", { path: [...CRM, "actions", { key: "b" }, "path"], value: "/c" }, '"/b"', '"/c"'],
  [
    "text that looks like YAML stays text",
    { path: [...CRM, "actions", 1, "records"], value: "a, b: #c" },
    '"/b"',
    '"/b", records: "a, b: #c"',
  ],
  [
    "an item is removed",
    { path: [...CRM, "actions", { key: "b" }], value: undefined },
    '      - { key: b, path: "/b" }\n',
    "",
  ],
  [
    "a bare word becomes a map",
    { path: [...CRM, "actions", 0, "pagination", "size"], value: "5" },
    "linkHeader }    #",
    "{ type: linkHeader, size: 5 } } #",
  ],
  [
    "an alias is changed in one place",
    { path: [...CRM, "pagination", "param"], value: "n" },
    "*paging",
    "{ type: page, param: n }",
  ],
  [
    "a merged key is overridden",
    { path: [...CRM, "retries"], value: undefined },
    '"/b" }\n',
    '"/b" }\n    retries: null\n',
  ],
  [
    "a catalog's list is taken over with its quotes",
    { path: [...ERP, "actions", { key: "c" }, "path"], value: "/c" },
    "catalog: true\n",
    'catalog: true\n    actions:\n      - { key: c, body: { json: { n: "5" } }, path: /c }\n',
  ],
];

for (const [name, change, from, to] of CASES) {
  test(`${name}, and every other line stays as it is`, () => {
    expect(edit({ text: TEXT, catalog: CATALOG }, [change]).text).toBe(TEXT.replace(from, to));
  });
}

test("line ends and indentation are the file's own", () => {
  const text = "key: shop\r\nentities:\r\n- key: a\r\n  fields:\r\n    n: text\r\n";
  const change = { path: ["entities", 0, "fields", "m"], value: "date" };
  expect(edit({ text, catalog: {} }, [change]).text).toBe(`${text}    m: date\r\n`);
});

test("a JSON package stays JSON", () => {
  const text = JSON.stringify({ key: "shop", connectors: [{ key: "crm", retries: 1 }] }, null, 2);
  const change = {
    path: [...CRM, "streams", { key: "a" }, "incremental"],
    value: { field: "at", lookbackMinutes: "5", template: "a\nb" },
  };
  expect(JSON.parse(edit({ text, catalog: {} }, [change]).text).connectors).toEqual([
    {
      key: "crm",
      retries: 1,
      streams: [{ key: "a", incremental: { field: "at", lookbackMinutes: 5, template: "a\nb" } }],
    },
  ]);
});
