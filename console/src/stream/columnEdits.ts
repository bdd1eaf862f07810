// Turns what was found out about a stream's columns into changes of its mapping.

import type { Mapping, Schemas } from "../api/types";
import { targetsOf } from "../mapping/targets";
import { fieldPath, mappingPath, streamPath } from "../package/context";
import type { PackageView, Path } from "../package/document";
import type { Draft } from "../package/draft";
import { useExpressions } from "../package/expressions";
import type { Expressions } from "../package/expressions";
import { isKeyField, isMapped, rulePath } from "../package/rules";

export type Found = Schemas["Column"];

/** A profile's columns, and what the mapping's fields read. */
export interface Profiled {
  columns: Found[];
  expressions: Expressions;
}

export function useProfiled(view: PackageView, mapping: Mapping, columns: Found[] = []): Profiled {
  const offered = columns.map(({ expr }) => expr);
  return { columns, expressions: useExpressions(view, mapping, offered) };
}

/** The fields that are written from this column, and from no other. */
export function fieldsFrom(view: PackageView, mapping: Mapping, column: Found, all: Profiled): string[] {
  const isFromColumn = (field: string): boolean => {
    const read = all.expressions.pathsOf(field);
    return read.includes(column.path) && !all.columns.some((other) => other !== column && read.includes(other.path));
  };
  return targetsOf(mapping, view)
    .map(({ name }) => name)
    .filter(isFromColumn);
}

const declaration = (mapping: Mapping, field: string): Path => fieldPath(mapping.entity.key, field);

export function setType({ view, set }: Draft, mapping: Mapping, field: string, type: string): void {
  if (mapping.embeddedAs) return void set([...rulePath(mappingPath(mapping), field), "type"], type);
  const required = view.get([...declaration(mapping, field), "required"]);
  set(declaration(mapping, field), required ? { type, required } : type);
}

/** Maps the column to the field of its name, which is made if need be. Gives that field. */
export function keep({ view, set }: Draft, mapping: Mapping, column: Found): string {
  const path = mappingPath(mapping);
  let field = column.field;
  for (let number = 2; isMapped(view, path, field); number++) field = `${column.field}${number}`;
  const type = mapping.embeddedAs ? column.type : undefined;
  if (!type && !targetsOf(mapping, view).some(({ name }) => name === field))
    set(declaration(mapping, field), column.type);
  set(rulePath(path, field), { target: field, expr: column.expr, format: column.format ?? undefined, type });
  return field;
}

/** A field that has been saved stays in its entity, since it may hold values. */
export function drop({ start, set }: Draft, mapping: Mapping, field: string): void {
  set(rulePath(mappingPath(mapping), field), undefined);
  if (!start.has(declaration(mapping, field)) && !mapping.embeddedAs) set(declaration(mapping, field), undefined);
}

/** The key's fields that name the row's connection or parent. A column is only known to be unique within those. */
function scopeOf(view: PackageView, mapping: Mapping, all: Profiled): string[] {
  const through = ["each", "unnest"].map((kind) => [...streamPath(mapping), kind]).find((path) => view.has(path));
  const parent = through && (view.text([...through, "as"]) ?? "parent");
  const isScope = (expr = ""): boolean =>
    expr === "connection.key" || (parent !== undefined && expr.startsWith(`${parent}.`));
  return view.pluck([...mappingPath(mapping), "match"], "field").filter((field) => isScope(all.expressions.of(field)));
}

/** The old key's fields go on being written. */
export function setKey(draft: Draft, mapping: Mapping, parts: Found[], all: Profiled): void {
  const [{ view, set }, path] = [draft, mappingPath(mapping)];
  const scope = scopeOf(view, mapping, all);
  const key = [
    ...scope.map((field) => ({ field, expr: all.expressions.of(field) })),
    ...parts
      .filter((part) => !fieldsFrom(view, mapping, part, all).some((field) => scope.includes(field)))
      .map((part) => ({
        field: fieldsFrom(view, mapping, part, all)[0] ?? keep(draft, mapping, part),
        expr: part.expr,
      })),
  ];
  for (const field of view.pluck([...path, "match"], "field")) {
    if (!key.some((part) => part.field === field)) set([...rulePath(path, field), "expr"], all.expressions.of(field));
  }
  set([...path, "match"], key);
}

export const keyColumns = (view: PackageView, mapping: Mapping, all: Profiled): Found[] =>
  all.columns.filter((column) =>
    fieldsFrom(view, mapping, column, all).some((field) => isKeyField(view, mappingPath(mapping), field)),
  );
