import { useQuery } from "@tanstack/react-query";
import type { UseQueryResult } from "@tanstack/react-query";
import { createContext } from "react";
import { get } from "../api/client";
import type { Schemas } from "../api/types";
import { usePackage } from "./context";
import type { Operation } from "./document";
import { useLive } from "./draft";

/** A path into a stream's rows. */
export type Column = Schemas["SamplePath"];

/** The rows that the expressions in a form are completed from and tried on. */
export const SampleContext = createContext<{ rows: unknown[]; columns: Column[] }>({ rows: [], columns: [] });

/** What becomes of the rows doesn't change them. */
const leavesRowsAlone = ({ path }: Operation): boolean =>
  path[0] === "entities" || (path[3] === "mappings" && path.length > 5 && path[5] !== "stream");

export const useSample = (mapping: string): UseQueryResult<Schemas["Sample"]> =>
  useLive(`mappings/${mapping}/sample`, { limit: 50 }, leavesRowsAlone);

export const useProfile = (mapping: string): UseQueryResult<Schemas["Profile"]> =>
  useLive(`mappings/${mapping}/profile`, {}, leavesRowsAlone);

/** Of the saved version. */
export function useFilterColumns(mapping: string, enabled: boolean): UseQueryResult<Schemas["FilterColumns"]> {
  const { api, outline } = usePackage();
  return useQuery({
    queryKey: ["filterColumns", api, mapping, outline.newest.version],
    queryFn: () => get<Schemas["FilterColumns"]>(`${api}/mappings/${mapping}/filter-columns`),
    enabled,
    staleTime: 60_000,
  });
}
