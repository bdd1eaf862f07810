import { keepPreviousData, useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import type { UseMutationResult, UseQueryResult } from "@tanstack/react-query";
import { useState } from "react";
import { usePackage } from "../package/context";
import { get, ofConnection, post } from "./client";
import type { Query } from "./client";
import type { Page, Run, Schemas } from "./types";

export const isActive = (run: Run): boolean => run.status === "running" || run.status === "waiting";

/** What runs can change has a query key that begins with this, and is loaded again whenever one ends. */
export const LIVE = "live";

export function useRecentRuns(): UseQueryResult<Run[]> {
  const { api } = usePackage();
  return useQuery({
    queryKey: ["recent runs", api],
    queryFn: async () => (await get<Page<Run>>(`${api}/runs`, { limit: 40 })).data,
    refetchInterval: (query) => (query.state.data?.some(isActive) ? 700 : 5000),
  });
}

export function useRun(id: string | undefined): UseQueryResult<Run> {
  const { api } = usePackage();
  return useQuery({
    queryKey: [LIVE, api, "run", id],
    queryFn: () => get<Run>(`${api}/runs/${id}`),
    enabled: id !== undefined,
    refetchInterval: (query) => (query.state.data && isActive(query.state.data) ? 500 : false),
  });
}

export function useStatus(): UseQueryResult<Schemas["ImporterStatus"][]> {
  const { api, outline } = usePackage();
  return useQuery({
    queryKey: [LIVE, api, "status", outline.newest.version],
    queryFn: () => get<Schemas["ImporterStatus"][]>(`${api}/status`),
    placeholderData: keepPreviousData,
    refetchInterval: 30_000,
  });
}

export interface Work {
  /** Below the package. */
  path: string;
  body?: object;
  /** In place of the filter's. */
  connection?: string | null;
}

/** Asks for work that runs do. */
export function useQueue(): UseMutationResult<Schemas["Queued"], Error, Work> {
  const [{ api, root }, queries] = [usePackage(), useQueryClient()];
  return useMutation({
    mutationFn: ({ path, body, connection }: Work) =>
      post<Schemas["Queued"]>(`${connection ? ofConnection(root, connection) : api}/${path}`, body),
    onSettled: () => {
      void queries.invalidateQueries({ queryKey: [LIVE] });
      return queries.invalidateQueries({ queryKey: ["recent runs"] });
    },
  });
}

/** The console's page on which to follow queued work. */
export const pageOf = ({ runs }: Schemas["Queued"]): string => (runs.length === 1 ? `/runs/${runs[0]}` : "/runs");

export interface Paged<T> {
  query: UseQueryResult<Page<T>>;
  number: number;
  back?: () => void;
  forward?: () => void;
}

/** One page at a time of a list below the package. The caller gives it a new `key` for another list. */
export function usePaged<T>(path: string, filter: Query = {}, limit = 25, revision: unknown = null): Paged<T> {
  const { api } = usePackage();
  const [starts, setStarts] = useState<string[]>([]);
  const query = useQuery({
    queryKey: [LIVE, api, path, filter, starts.at(-1), revision],
    queryFn: () => fillPage<T>(`${api}/${path}`, { ...filter, from: starts.at(-1) }, limit),
    placeholderData: keepPreviousData,
  });
  const next = query.isPlaceholderData ? undefined : query.data?.next;
  return {
    query,
    number: starts.length + 1,
    back: starts.length > 0 ? () => setStarts(starts.slice(0, -1)) : undefined,
    forward: next ? () => setStarts([...starts, next]) : undefined,
  };
}

/** The API cuts a page short where filling it would take long. */
async function fillPage<T>(path: string, query: Query, limit: number): Promise<Page<T>> {
  let page = await get<Page<T>>(path, { ...query, limit });
  while (page.next && page.data.length < limit) {
    const more = await get<Page<T>>(path, { ...query, from: page.next, limit: limit - page.data.length });
    page = { data: [...page.data, ...more.data], next: more.next, notices: more.notices };
  }
  return page;
}
