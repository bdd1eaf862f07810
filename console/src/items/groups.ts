import { useInfiniteQuery, useQuery } from "@tanstack/react-query";
import type { UseQueryResult } from "@tanstack/react-query";
import { useEffect } from "react";
import { get, post } from "../api/client";
import { LIVE } from "../api/queries";
import type { Item, ItemGroup, Page, Schemas } from "../api/types";
import { usePackage } from "../package/context";

export const openCount = (open: Schemas["Open"]): number =>
  open.rejected + open.conflicts + open.heldDeletes + open.heldClears;

interface Groups {
  groups?: ItemGroup[];
  /** The counts are still growing. */
  isCounting: boolean;
  error: Error | null;
}

/** The API groups a stretch of items at a time, so the first groups show while the rest are counted. */
export function useGroups(): Groups {
  const { api } = usePackage();
  const { data, error, hasNextPage, isFetching, fetchNextPage } = useInfiniteQuery({
    queryKey: [LIVE, api, "item-groups"],
    queryFn: ({ pageParam }) => get<Page<ItemGroup>>(`${api}/item-groups`, { from: pageParam }),
    initialPageParam: null as string | null,
    getNextPageParam: (page) => page.next,
  });
  useEffect(() => {
    if (hasNextPage && !isFetching && !error) void fetchNextPage();
  }, [data, hasNextPage, isFetching, error, fetchNextPage]);

  const merged = new Map<string, ItemGroup>();
  for (const group of data?.pages.flatMap((page) => page.data) ?? []) {
    const earlier = merged.get(group.id);
    const decided = earlier?.decided === group.decided ? group.decided : undefined;
    merged.set(group.id, earlier ? { ...earlier, count: earlier.count + group.count, decided } : group);
  }
  return { groups: data && [...merged.values()], isCounting: hasNextPage, error };
}

/** The records that a page of one group's items is about, as they are now. */
export function useRecordsOf(items: Item[]): UseQueryResult<Record<string, unknown>[]> {
  const [{ api }, entity] = [usePackage(), items.find((item) => item.record)?.entity];
  const ids = items.flatMap((item) => (item.entity === entity && item.record) || []);
  return useQuery({
    queryKey: [LIVE, api, "records", entity, ids],
    queryFn: () => post<Record<string, unknown>[]>(`${api}/entities/${entity}/lookup`, { ids }),
    enabled: ids.length > 0,
    refetchInterval: 10_000,
  });
}

interface Wording {
  kind: string;
  unit: string;
  explanation: string;
  /** The buttons. A rejected row can't be taken. */
  source?: string;
  local: string;
}

export function wording({ kind, examples }: Pick<ItemGroup, "kind" | "examples">): Wording {
  const deletes = examples[0]?.deletes;
  if (kind === "rejected") {
    const explanation =
      "These rows couldn't be written. Each run tries them again, so correct the source or the mapping.";
    return { kind: "Rejected", unit: "row", explanation, local: "Dismiss" };
  }
  if (kind === "heldDeletes") {
    const explanation = deletes
      ? "Nothing is deleted until you say so and a fresh read agrees."
      : "A field has vanished from the source's rows. It isn't cleared until you say so.";
    return {
      kind: deletes ? "Held deletes" : "Held values",
      unit: "record",
      explanation,
      source: deletes ? "Delete" : "Clear",
      local: "Keep",
    };
  }
  const explanation = deletes
    ? "These records were edited here and deleted at the source. They stay until you decide."
    : "The value here stays until you decide.";
  return {
    kind: "Conflict",
    unit: "record",
    explanation,
    source: deletes ? "Delete" : "Take source",
    local: "Keep local",
  };
}
