// Parts of a package in words.

import type { Defaults, Mapping } from "../api/types";
import { every } from "../ui/format";
import { actionPath, connectorPath, importerPath } from "./context";
import { isRecord } from "./document";
import type { PackageView, Written } from "./document";

export const UPLOADS = "inlet://uploads";

export const PROTOCOLS: Record<string, string> = {
  rest: "REST",
  odataV2: "OData V2",
  odataV4: "OData V4",
  graphql: "GraphQL",
};

/** Connectors that make their own requests. */
export const EXTERNAL: Record<string, string> = { airbyte: "Airbyte manifest", program: "Program" };

/** What a connector's `api` can name. */
export const KINDS_OF_SOURCE: Record<string, string> = { ...PROTOCOLS, ...EXTERNAL, files: "Files", sql: "SQL" };

export const protocolOf = (view: PackageView, mapping: Mapping, defaults: Defaults): string =>
  view.text([...actionPath(mapping), "api"]) ?? view.text([...connectorPath(mapping.connector), "api"]) ?? defaults.api;

export const isHidden = (value: Written | undefined): boolean =>
  typeof value === "string" && /^hidden-credential-\d+$/.test(value.trim());

export function describeSetting(value: Written | undefined): string {
  if (isRecord(value) && typeof value.secret === "string") return `From the secret ${value.secret}`;
  if (isRecord(value) && typeof value.env === "string") return `From the setting ${value.env}`;
  if (isRecord(value) && typeof value.connection === "string") return `From the connection's ${value.connection}`;
  if (value === UPLOADS) return "An uploaded file";
  if (isHidden(value)) return "Hidden, since it holds a credential";
  return typeof value === "string" ? value : JSON.stringify(value ?? "");
}

export function describeClock(view: PackageView, connector: string, importer: string): string | undefined {
  for (const path of [importerPath(connector, importer), [...connectorPath(connector), "sync"]]) {
    const [minutes, cron] = [view.text([...path, "everyMinutes"]), view.text([...path, "cron"])];
    if (minutes !== undefined) return every(Number(minutes));
    if (cron !== undefined) return `at ${cron}`;
  }
  return undefined;
}

export function destination({ entity, parent, embeddedAs }: Mapping): string {
  if (!parent) return entity.key;
  return embeddedAs ? `${embeddedAs} of ${parent}` : `fields of ${parent}`;
}
