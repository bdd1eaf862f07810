import { useQuery } from "@tanstack/react-query";
import type { UseQueryResult } from "@tanstack/react-query";
import { createContext } from "react";
import { post } from "../api/client";
import { asText, isNumber, isObject } from "../api/json";
import type { Schemas } from "../api/types";
import { usePackage } from "./context";

/** A path into a stream's rows. */
export interface Column {
  path: string;
  kind: string;
  /** Distinct, and without nulls. */
  values: unknown[];
}

/** The rows that the expressions in a form are completed from and tried on. */
export const SampleContext = createContext<{ rows: unknown[]; columns: Column[] }>({ rows: [], columns: [] });

/** Of the saved version. */
export function useSample(mapping: string): UseQueryResult<Schemas["StreamSample"]> {
  const { api, outline } = usePackage();
  return useQuery({
    queryKey: ["sample", api, mapping, outline.newest.version],
    queryFn: () => post<Schemas["StreamSample"]>(`${api}/mappings/${mapping}/sample`, { limit: 50 }),
    placeholderData: (earlier) => earlier,
    staleTime: 60_000,
  });
}

export const spellName = (name: string): string =>
  /^[\p{L}_][\p{L}\p{N}_]*$/u.test(name) && !/^(true|false|null)$/.test(name)
    ? name
    : `\`${name.replaceAll("`", "``")}\``;

export function columnsOf(rows: unknown[]): Column[] {
  const found = new Map<string, Map<string, unknown>>();
  const note = (path: string, value: unknown): void => {
    if (isObject(value) && (path === "" || Object.keys(value).length > 0)) {
      return Object.entries(value).forEach(([name, inner]) => note(`${path}${path && "."}${spellName(name)}`, inner));
    }
    const values = found.get(path) ?? new Map<string, unknown>();
    found.set(path, values);
    if (value !== null) values.set(asText(value), value);
    if (Array.isArray(value)) value.filter(isObject).forEach((item) => note(`${path}[]`, item));
  };
  rows.filter(isObject).forEach((row) => note("", row));
  return [...found].map(([path, values]) => ({
    path,
    kind: kindOf([...values.values()][0]),
    values: [...values.values()],
  }));
}

function kindOf(value: unknown): string {
  if (value === undefined) return "empty";
  if (Array.isArray(value)) return "list";
  return isNumber(value) ? "number" : typeof value === "string" ? "text" : typeof value;
}

/** The paths that an expression seems to read. Good enough to draw lines by. */
export function pathsIn(expression: string): string[] {
  const tokens = expression.match(/"[^"]*"|'[^']*'|(?:`[^`]*`|[\p{L}\p{N}_.]|\[\d*\])+\(?/gu) ?? [];
  return tokens.map((token) => token.replace(/^_source\./, "").replace(/\[\d+\]/g, "[]"));
}
