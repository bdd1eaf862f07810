import type { EntityField, Mapping, Outline } from "../api/types";
import { declaredFields, fieldPath, mappingPath } from "../package/context";
import type { PackageView } from "../package/document";
import type { Draft } from "../package/draft";
import { expressionPath, isMapped, ruleNames, rulePath } from "../package/rules";

export const FIELD_TYPES = ["text", "integer", "decimal", "boolean", "date", "datetime", "json", "array"];

/** The fields that the mapping may write, with those that the draft adds. */
export function targetsOf(mapping: Mapping, view: PackageView): EntityField[] {
  const path = mappingPath(mapping);
  const field = (name: string, type = "json"): EntityField => ({ name, type, required: false, values: [] });
  if (mapping.embeddedAs) {
    const typeOf = (name: string): string | undefined =>
      view.get([...rulePath(path, name), "ref"]) ? "ref" : view.text([...rulePath(path, name), "type"]);
    return ruleNames(view, path).map((name) => field(name, typeOf(name)));
  }
  const declared = declaredFields(view, mapping.entity.key);
  const known = (name: string): EntityField => mapping.entity.fields.find((it) => it.name === name) ?? field(name);
  return declared.length === 0
    ? mapping.entity.fields
    : declared.map((name) => ({
        ...known(name),
        type: view.text([...fieldPath(mapping.entity.key, name), "type"]) ?? known(name).type,
      }));
}

/** The mappings whose records a field can refer to. */
export const referentsFor = (field: EntityField, outline: Outline): string[] =>
  outline.mappings
    .filter(({ parent, entity }) => !parent && (!field.entity || entity.key === field.entity))
    .map(({ key }) => key);

/** Has `field` written from `expr`, and keeps the field's other settings. */
export function join({ view, set }: Draft, outline: Outline, mapping: Mapping, field: EntityField, expr: string): void {
  const path = mappingPath(mapping);
  if (isMapped(view, path, field.name)) return void set(expressionPath(view, path, field.name), expr);
  const ref = field.type === "ref" ? referentsFor(field, outline)[0] : undefined;
  set(rulePath(path, field.name), { target: field.name, expr, ref });
}
