import { keepPreviousData, useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import type { UseMutationResult, UseQueryResult } from "@tanstack/react-query";
import { createContext, useContext, useEffect, useMemo, useState } from "react";
import { get, post } from "../api/client";
import type { Schemas } from "../api/types";
import { usePackage } from "./context";
import { edit } from "./document";
import type { Change, PackageView, Path } from "./document";

/** The newest version with one form's changes. They are kept as changes, so they outlast a save from elsewhere. */
export interface Draft {
  view: PackageView;
  text: string;
  isChanged: boolean;
  /** For the API. Absent while nothing has changed. */
  edit?: Schemas["Edit"];
  set: (path: Path, value: Change["value"]) => void;
  discard: () => void;
}

export const DraftContext = createContext<Draft | null>(null);

export function useDraft(): Draft {
  const draft = useContext(DraftContext);
  if (draft === null) throw new Error("This field is outside a form.");
  return draft;
}

export function useDraftOf(form: string): Draft {
  const { outline, changes, updateChanges } = usePackage();
  const [newest, own] = [outline.newest, changes[form]];
  return useMemo(() => {
    const { text, view } = edit(newest, own ?? []);
    const isChanged = text !== newest.text;
    return {
      view,
      text,
      isChanged,
      edit: isChanged ? { base: newest.version, text } : undefined,
      set: (path, value) => updateChanges(form, (earlier) => append(earlier, { path, value })),
      discard: () => updateChanges(form, () => []),
    };
  }, [newest, own, form, updateChanges]);
}

/** Typing makes one change, not one per letter. A removal stays, since positions in a list rest on it. */
function append(changes: Change[], change: Change): Change[] {
  const last = changes.at(-1);
  const isSamePlace = JSON.stringify(last?.path) === JSON.stringify(change.path);
  const isReplaced = isSamePlace && (typeof change.path.at(-1) === "string" || (last?.value && change.value));
  return [...(isReplaced ? changes.slice(0, -1) : changes), change];
}

interface Saving {
  text: string;
  /** Called once the new version is loaded, even if the form has been left by then. */
  onSaved?: () => void;
}

export function useSave(): UseMutationResult<unknown, Error, Saving> {
  const [{ api, outline }, queries] = [usePackage(), useQueryClient()];
  return useMutation({
    async mutationFn({ text, onSaved }: Saving) {
      await post(`${api}/versions`, { base: outline.newest.version, text });
      queries.setQueryData(["package", api], await get(api));
      onSaved?.();
    },
  });
}

/** The value once it has stood still for a moment. */
export function useSettled<T>(value: T, milliseconds = 350): T {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), milliseconds);
    return () => clearTimeout(timer);
  }, [value, milliseconds]);
  return settled;
}

/** Asks the API about the draft, and again whenever typing pauses. */
export function useLive<T>(path: string, body: object = {}, enabled = true): UseQueryResult<T> {
  const { api, outline } = usePackage();
  const edit = useSettled(useDraft().edit, 500);
  return useQuery({
    queryKey: ["draft", api, path, body, edit ?? outline.newest.version],
    queryFn: () => post<T>(`${api}/${path}`, { ...body, edit }),
    placeholderData: keepPreviousData,
    gcTime: 10_000,
    retry: false,
    enabled,
  });
}
