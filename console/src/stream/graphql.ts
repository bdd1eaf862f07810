// Reads and changes the text of a GraphQL query.

import {
  Kind,
  OperationTypeNode,
  getNamedType,
  isLeafType,
  isRequiredArgument,
  parse,
  parseType,
  print,
} from "graphql";
import type { DocumentNode, FieldNode, GraphQLField, OperationDefinitionNode, SelectionSetNode } from "graphql";
import { parse as parseYaml } from "yaml";
import { isObject } from "../api/json";

export type SchemaField = GraphQLField<unknown, unknown>;

/** `undefined` while it has a syntax error. */
export function parseQuery(query: string): DocumentNode | undefined {
  try {
    return query.trim() === "" ? { kind: Kind.DOCUMENT, definitions: [] } : parse(query);
  } catch {
    return undefined;
  }
}

const operations = (document?: DocumentNode): OperationDefinitionNode[] =>
  document?.definitions.filter((definition) => definition.kind === Kind.OPERATION_DEFINITION) ?? [];

export const operationsIn = (query: string): string[] =>
  operations(parseQuery(query)).flatMap(({ name }) => name?.value ?? []);

export const operationOf = (document: DocumentNode, wanted?: string): OperationDefinitionNode | undefined =>
  operations(document).find(({ name }) => wanted === undefined || name?.value === wanted);

export const selected = (set: SelectionSetNode | undefined, field: string): FieldNode | undefined =>
  set?.selections.find((node): node is FieldNode => node.kind === Kind.FIELD && node.name.value === field);

const name = (value: string) => ({ kind: Kind.NAME, value }) as const;

/** The query with the last field of `path` added, or removed if it is there. Required arguments become variables.
 * With `argument`, that one of the field is added or removed instead. */
export function toggleField(
  document: DocumentNode,
  operationName: string | undefined,
  path: SchemaField[],
  argument?: string,
): string {
  const old = operationOf(document, operationName);
  const selectionSet = toggled(old?.selectionSet, path, argument);
  const others = document.definitions.filter((definition) => definition !== old);
  if (!selectionSet) return print({ ...document, definitions: others });

  const required = path.flatMap((field) =>
    field.args.filter((it) => isRequiredArgument(it) || (field === path.at(-1) && it.name === argument)),
  );
  const declared = old?.variableDefinitions ?? [];
  const added = required
    .filter((argument, position) => required.findIndex((other) => other.name === argument.name) === position)
    .filter((argument) => !declared.some(({ variable }) => variable.name.value === argument.name))
    .map(
      (argument) =>
        ({
          kind: Kind.VARIABLE_DEFINITION,
          variable: { kind: Kind.VARIABLE, name: name(argument.name) },
          type: parseType(String(argument.type)),
        }) as const,
    );
  const used: string[] =
    print({ ...document, definitions: others })
      .concat(print(selectionSet))
      .match(/(?<=\$)\w+/g) ?? [];
  const variableDefinitions = [...declared, ...added].filter(({ variable }) => used.includes(variable.name.value));
  const operation = {
    kind: Kind.OPERATION_DEFINITION,
    operation: OperationTypeNode.QUERY,
    ...old,
    selectionSet,
    variableDefinitions,
  } as const;
  return `${print({ ...document, definitions: [operation, ...others] })}\n`;
}

/** The least that can be selected of any object. It gives way to the first field that is ticked. */
const PLACEHOLDER: SelectionSetNode = {
  kind: Kind.SELECTION_SET,
  selections: [{ kind: Kind.FIELD, name: name("__typename") }],
};

/** A field whose last selection goes, goes too. */
function toggled(
  set: SelectionSetNode | undefined,
  [field, ...rest]: SchemaField[],
  argument?: string,
): SelectionSetNode | undefined {
  if (!field) return set;
  const [present, isLeaf] = [selected(set, field.name), isLeafType(getNamedType(field.type))];
  const own = rest.length === 0 ? argument : undefined;
  const inner =
    rest.length > 0
      ? toggled(present?.selectionSet, rest, argument)
      : isLeaf
        ? undefined
        : (present?.selectionSet ?? PLACEHOLDER);
  const stays = own !== undefined || (rest.length === 0 ? !present : inner !== undefined);
  const variable = (it: string) =>
    ({ kind: Kind.ARGUMENT, name: name(it), value: { kind: Kind.VARIABLE, name: name(it) } }) as const;
  const given = present?.arguments ?? field.args.filter(isRequiredArgument).map((it) => variable(it.name));
  const others = given.filter((it) => it.name.value !== own);
  const node: FieldNode = {
    kind: Kind.FIELD,
    name: name(field.name),
    ...present,
    arguments: own !== undefined && others.length === given.length ? [...given, variable(own)] : others,
    selectionSet: inner,
  };
  const before = (set?.selections ?? []).filter(
    (other, _, all) => all.length > 1 || other !== selected(set, "__typename"),
  );
  const selections = present
    ? before.flatMap((other) => (other !== present ? [other] : stays ? [node] : []))
    : [...before, node];
  return selections.length > 0 ? { kind: Kind.SELECTION_SET, selections } : undefined;
}

/** Without those that hold a secret or a placeholder, which the server fills from the saved action. */
export function literalVariables(yaml: string): object {
  const variables: unknown = parseYaml(yaml, { intAsBigInt: true });
  const isFilled = (value: unknown): boolean => {
    if (typeof value === "string") return /^hidden-credential-\d+$|\{[\w.]+\}/.test(value);
    if (isObject(value) && ["secret", "env"].includes(Object.keys(value).join())) return true;
    return typeof value === "object" && Object.values(value ?? {}).some(isFilled);
  };
  return Object.fromEntries(
    Object.entries(isObject(variables) ? variables : {}).filter(([, value]) => !isFilled(value)),
  );
}

/** Where an answer has lists. */
export function listPaths(body = ""): string[] {
  const within = (value: unknown, path: string): string[] => {
    if (Array.isArray(value)) return [path.slice(1)];
    return isObject(value) ? Object.entries(value).flatMap(([key, inner]) => within(inner, `${path}.${key}`)) : [];
  };
  try {
    return within(JSON.parse(body), "");
  } catch {
    return [];
  }
}

/** A server reports these under any status. */
export function errorsIn(body = ""): string[] {
  try {
    return (JSON.parse(body) as { errors: { message: unknown }[] }).errors.map(({ message }) => String(message));
  } catch {
    return [];
  }
}
