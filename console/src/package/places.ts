// Where in the console a part of the package is, and what is wrong there.

import type { Outline, Schemas } from "../api/types";
import { startsWith } from "./document";
import type { PackageView, Path } from "./document";
import { useDraft } from "./draft";

type Mistake = Schemas["Mistake"];

/** By a key of a mapping, a stream or an action, the tab that has its control. */
const TABS: Record<string, Record<string, string>> = {
  mappings: {
    fields: "fields",
    stream: "source",
    fullEveryMinutes: "source",
    entity: "target",
    write: "target",
    policy: "target",
    where: "target",
    derive: "target",
    group: "target",
    absentField: "target",
    match: "keys",
    candidates: "keys",
    composite: "composite",
    missing: "deletes",
    deletes: "deletes",
    deleteGuard: "deletes",
    route: "routing",
    health: "health",
    dependsOn: "dependencies",
  },
  streams: {
    incremental: "source",
    window: "source",
    filter: "source",
    deltaFilter: "source",
    filterArg: "source",
    maxRecords: "source",
    each: "dependencies",
    unnest: "dependencies",
    enrich: "dependencies",
    primaryKey: "keys",
  },
  actions: {
    path: "endpoint",
    method: "endpoint",
    records: "endpoint",
    body: "endpoint",
    format: "endpoint",
    table: "endpoint",
    sheet: "endpoint",
    pagination: "pagination",
    params: "parameters",
    headers: "parameters",
    errors: "errors",
    query: "graphql",
    variables: "graphql",
  },
};

const NOUNS: Record<string, string> = {
  entities: "entity",
  connectors: "connector",
  mappings: "mapping",
  streams: "stream",
  actions: "action",
  importers: "importer",
};

/** `timeoutSeconds` gives "timeout seconds". */
export const inWords = (key: string): string => key.replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);

/** A key that is missing belongs to its own control, and not to the map that lacks it. */
export function pathOf({ path, message }: Mistake): Path {
  const missing = / needs `(\w+)`$/.exec(message)?.[1];
  return missing === undefined ? path : [...path, missing];
}

/** The messages about the control at `path`, in which `label` stands for its key. */
export function useMistakesAt(path: Path | undefined, label: string, isWhole = true): string[] {
  const { view, findings } = useDraft();
  if (!path || !findings) return [];
  const own = view.positions(path);
  const here = findings.mistakes.filter(
    (it) => startsWith(pathOf(it), own) && (isWhole || pathOf(it).length === own.length),
  );
  const key = `\`${String(path.at(-1))}\``;
  return here.map(({ message, help }) =>
    message.endsWith(`needs ${key}`)
      ? `${label} is needed.`
      : `${message}. ${help ?? ""}`.replaceAll(key, `“${label}”`),
  );
}

export function placeOf(view: PackageView, outline: Outline, path: Path): { name: string; href: string } {
  const nameAt = (depth: number): string => {
    const [step, item] = [path[depth], path.slice(0, depth + 1)];
    if (typeof step !== "number") return typeof step === "string" ? inWords(step) : Object.values(step ?? {}).join();
    return ["key", "target", "as"].flatMap((name) => view.text([...item, name]) ?? [])[0] ?? `no. ${step + 1}`;
  };
  const depth = path.findLastIndex(
    (step, at) =>
      typeof step === "string" && step in NOUNS && at <= 3 && typeof path[at + 1] !== "string" && at + 1 < path.length,
  );
  if (depth < 0) return { name: path.length > 0 ? nameAt(0) : "the package", href: "/versions" };
  const [list, key, connector] = [path[depth] as string, nameAt(depth + 1), nameAt(1)];
  const name = [`${NOUNS[list]} ${key}`, ...path.slice(depth + 2).map((_, at) => nameAt(depth + 2 + at))].join(" › ");
  const tab = TABS[list]?.[String(path[depth + 2])] ?? (path.length > depth + 2 ? "more" : "fields");
  const reader = outline.mappings.find(
    (it) => it.connector === connector && key === { mappings: it.key, streams: it.stream, actions: it.action }[list],
  );
  if (list === "entities") return { name, href: `/entities/${key}` };
  if (reader) return { name, href: `/mappings/${reader.key}/${tab}` };
  return {
    name,
    href:
      list === "mappings" ? "/mappings" : `/connectors/${connector}${list === "connectors" ? "" : `/${list}/${key}`}`,
  };
}
