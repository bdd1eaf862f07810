// How a mapping writes one field. It may say so under `match`, under `fields`, or both.

import type { PackageView, Path } from "./document";

export const POLICIES = {
  protected: "Protected: edits here survive",
  source: "Source: it always wins",
  empty: "Empty: fills it if empty",
  create: "Create: written once",
};

export const rulePath = (mapping: Path, field: string): Path => [...mapping, "fields", { target: field }];

const keyPartPath = (mapping: Path, field: string): Path => [...mapping, "match", { field }];

export const isKeyField = (view: PackageView, mapping: Path, field: string): boolean =>
  view.get(keyPartPath(mapping, field)) !== undefined;

export const isMapped = (view: PackageView, mapping: Path, field: string): boolean =>
  isKeyField(view, mapping, field) || view.get(rulePath(mapping, field)) !== undefined;

export function expressionPath(view: PackageView, mapping: Path, field: string): Path {
  const own = [...rulePath(mapping, field), "expr"];
  return isKeyField(view, mapping, field) && view.get(own) === undefined
    ? [...keyPartPath(mapping, field), "expr"]
    : own;
}

/** The fields that the mapping names under `match` or `fields`. */
export const ruleNames = (view: PackageView, mapping: Path): string[] => [
  ...new Set([...view.pluck([...mapping, "match"], "field"), ...view.pluck([...mapping, "fields"], "target")]),
];

/** The columns that `derive` and `group` add to a row. */
export const derivedNames = (view: PackageView, mapping: Path): string[] => [
  ...view.pluck([...mapping, "derive"], "as"),
  ...view.pluck([...mapping, "group", "columns"], "as"),
];

/** Whether the field is mapped with neither an expression nor a constant, and so reads the property of its name. */
export function readsOwnName(view: PackageView, mapping: Path, field: string): boolean {
  if (view.list(expressionPath(view, mapping, field)).length > 0) return false;
  const has = (key: string): boolean => view.get([...rulePath(mapping, field), key]) !== undefined;
  return isMapped(view, mapping, field) && (has("map") || !has("default"));
}
