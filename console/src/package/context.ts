import { createContext, useContext } from "react";
import type { Defaults, Mapping, Outline } from "../api/types";
import type { PackageView, Path } from "./document";

export interface OpenPackage {
  /** Its path in the API, for calls that the filter on a connection applies to. */
  api: string;
  /** Likewise, for all others. */
  root: string;
  /** On the pages that edit, it describes the draft. */
  outline: Outline;
  saved: PackageView;
  connection?: string;
  setConnection: (key: string | undefined) => void;
}

export const PackageContext = createContext<OpenPackage | null>(null);

export function usePackage(): OpenPackage {
  const open = useContext(PackageContext);
  if (open === null) throw new Error("No package is open.");
  return open;
}

/** What applies where the package leaves a key out. */
export const useDefaults = (): Defaults => usePackage().outline.defaults;

export const connectorPath = (key: string): Path => ["connectors", { key }];

export const entityPath = (key: string): Path => ["entities", { key }];

export const fieldPath = (entity: string, field: string): Path => [...entityPath(entity), "fields", field];

export const importerPath = (connector: string, key: string): Path => [
  ...connectorPath(connector),
  "imports",
  "importers",
  { key },
];

export const mappingPath = ({ connector, key }: Pick<Mapping, "connector" | "key">): Path => [
  ...connectorPath(connector),
  "imports",
  "mappings",
  { key },
];

export const streamPath = ({ connector, stream }: Mapping): Path => [
  ...connectorPath(connector),
  "streams",
  { key: stream },
];

export const actionPath = ({ connector, action }: Mapping): Path => [
  ...connectorPath(connector),
  "actions",
  { key: action ?? "" },
];

/** Without the `x-` keys, which are no fields. */
export const declaredFields = (view: PackageView, entity: string): string[] =>
  view.names([...entityPath(entity), "fields"]).filter((name) => !name.startsWith("x-"));

/** Declared streams, and the actions that are streams by themselves. */
export function streamsOf(view: PackageView, connector: string): string[] {
  const keys = ["streams", "actions"].flatMap((list) => view.pluck([...connectorPath(connector), list]));
  return [...new Set(keys)];
}

export const importerName = (outline: Outline, key: string): string =>
  outline.importers.find((importer) => importer.key === key)?.name ?? key;

/** A key that is made from `name` and isn't taken. */
export function freeKey(name: string, taken: string[], separator = "-"): string {
  const words = name.normalize("NFKD").replace(/\p{M}/gu, "").match(/\w+/g) ?? ["new"];
  const stem = words
    .map((word) => word.replace(/^[A-Z]+/, (start) => start.toLowerCase()))
    .join(separator)
    .slice(0, 60);
  let key = stem;
  for (let number = 2; taken.some((other) => other.toLowerCase() === key.toLowerCase()); number++)
    key = `${stem}${separator}${number}`;
  return key;
}
