// How a mapping writes one field. It may say so under `match`, under `fields`, or both.

import { spellName } from "./columns";
import type { PackageView, Path } from "./document";

export const POLICIES = {
  protected: "Protected: edits here survive",
  source: "Source: it always wins",
  empty: "Empty: fills it if empty",
  create: "Create: written once",
};

export const rulePath = (mapping: Path, field: string): Path => [...mapping, "fields", { target: field }];

export const keyPartPath = (mapping: Path, field: string): Path => [...mapping, "match", { field }];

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

/** `undefined` for a field that isn't mapped, or is a constant. */
export function expressionOf(view: PackageView, mapping: Path, field: string): string | undefined {
  const written = view.list(expressionPath(view, mapping, field));
  if (written.length > 0) return written.join(", ");
  const has = (key: string): boolean => view.get([...rulePath(mapping, field), key]) !== undefined;
  return isMapped(view, mapping, field) && (has("map") || !has("default")) ? spellName(field) : undefined;
}
