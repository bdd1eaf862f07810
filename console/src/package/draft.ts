// The draft of a package: all changes that aren't saved. The browser keeps it, and its tabs share it.

import { keepPreviousData, useQuery } from "@tanstack/react-query";
import type { UseQueryResult } from "@tanstack/react-query";
import { createContext, useContext, useMemo, useRef, useSyncExternalStore } from "react";
import { post } from "../api/client";
import { parseJson, toJson } from "../api/json";
import type { Outline, Schemas } from "../api/types";
import { useSettled } from "../ui/settled";
import { usePackage } from "./context";
import { Exact, PackageView, appended, isSame } from "./document";
import type { NewValue, Operation, Path } from "./document";

interface StoredDraft extends Edit {
  operations: Operation[];
  /** The data that the operations begin with. */
  start: unknown;
}

export type Edit = Schemas["Edit"];

export interface Draft {
  view: PackageView;
  /** Before the operations. */
  start: PackageView;
  /** Absent while nothing has changed. */
  edit?: Edit;
  /** The API's findings about the draft as it was a moment ago. */
  findings?: Schemas["Findings"];
  isChecking: boolean;
  /** Gives the package as it is then. */
  set: (path: Path, value: NewValue) => PackageView;
  apply: (operations: Operation[]) => PackageView;
  /** Goes on from a whole text, in place of what `shown` had. Operations that another tab has added since stay. */
  replace: (shown: Edit, text: string, data: unknown) => void;
  /** Keeps only what has changed since `edit`, which `saved` holds. */
  settle: (edit: Edit, saved: Schemas["VersionText"]) => void;
  discard: () => void;
}

export const DraftContext = createContext<Draft | null>(null);

export function useDraft(): Draft {
  const draft = useContext(DraftContext);
  if (draft === null) throw new Error("No package is open.");
  return draft;
}

const CHANGED = "inlet-draft";

function subscribe(listener: () => void): () => void {
  const names = ["storage", CHANGED];
  names.forEach((name) => addEventListener(name, listener));
  return () => names.forEach((name) => removeEventListener(name, listener));
}

export function useDraftOf(root: string, newest: Outline["newest"]): Draft {
  const slot = `inlet-draft ${location.pathname} ${root}`;
  const stored = useSyncExternalStore(subscribe, () => localStorage.getItem(slot));
  const draft = useMemo(() => {
    const read = (text: string | null): StoredDraft =>
      text === null ? { base: newest.version, operations: [], start: newest.data } : (parseJson(text) as StoredDraft);
    const write = (kept?: StoredDraft): void => {
      if (kept && (kept.text != null || kept.operations.length > 0)) localStorage.setItem(slot, toJson(kept));
      else localStorage.removeItem(slot);
      dispatchEvent(new Event(CHANGED));
    };
    const update = (more: (start: PackageView) => Operation[]): PackageView => {
      const kept = read(localStorage.getItem(slot));
      const start = new PackageView(kept.start);
      const operations = more(start).reduce((all, next) => appended(start, all, next), kept.operations);
      const view = start.after(operations);
      const isUndone = isSame(view.root, start.root) && operations.every(({ yaml }) => yaml == null);
      write({ ...kept, operations: isUndone ? [] : operations });
      return view;
    };
    const since = (earlier: Edit): Operation[] =>
      read(localStorage.getItem(slot)).operations.filter(
        (it) => !earlier.operations?.some((other) => isSame(it, other)),
      );
    const { start, ...edit } = read(stored);
    return {
      start: new PackageView(start),
      view: new PackageView(start).after(edit.operations),
      edit: stored === null ? undefined : edit,
      set: (path: Path, value: NewValue) => update((start) => [start.operation(path, value)]),
      apply: (operations: Operation[]) => update(() => operations),
      replace(shown: Edit, text: string, data: unknown) {
        const isSaved = shown.base === newest.version && text === newest.text;
        write({ base: shown.base, text: isSaved ? undefined : text, operations: since(shown), start: data });
      },
      settle: (done: Edit, { version, data }: Schemas["VersionText"]) =>
        write({ base: version, start: data, operations: since(done) }),
      discard: () => write(undefined),
    };
  }, [slot, stored, newest]);

  const settled = useSettled(draft.edit, 250);
  const check = useQuery({
    queryKey: ["check", root, toJson(settled), newest.version],
    queryFn: () => post<Schemas["Findings"]>(`${root}/check`, settled),
    enabled: settled !== undefined,
    placeholderData: keepPreviousData,
    gcTime: 10_000,
  });
  const [findings, isChecking] = [
    draft.edit && settled && check.data,
    !!draft.edit && (settled !== draft.edit || check.isFetching),
  ];
  return useMemo(() => ({ ...draft, findings, isChecking }), [draft, findings, isChecking]);
}

/** For a control that switches `path` between kinds of settings. Each kind comes back as it was left. */
export function useVariants(
  path: Path,
  kindOf: (view: PackageView) => string | undefined,
): (kind: string | undefined, make: () => void) => void {
  const [{ view, start, set }, left] = [useDraft(), useRef(new Map<string | undefined, unknown>())];
  return (kind, make) => {
    left.current.set(kindOf(view), view.data(path));
    if (left.current.has(kind)) set(path, new Exact(left.current.get(kind)));
    else if (kindOf(start) === kind && start.has(path)) set(path, new Exact(start.data(path)));
    else make();
  };
}

/** Asks the API about the draft, and again whenever typing pauses. Changes to `ignored` ask nothing anew. */
export function useLive<T>(
  path: string,
  body: object = {},
  ignored: (operation: Operation) => boolean = () => false,
): UseQueryResult<T> {
  const { api, outline } = usePackage();
  const edit = useSettled(useDraft().edit, 500);
  const relevant = toJson([edit?.text, edit?.operations?.filter((operation) => !ignored(operation)) ?? []]);
  return useQuery({
    queryKey: ["draft", api, path, body, edit?.base ?? outline.newest.version, relevant],
    queryFn: () => post<T>(`${api}/${path}`, { ...body, edit }),
    placeholderData: keepPreviousData,
    // An answer that a mistake elsewhere has spoiled is asked for again.
    refetchInterval: (query) =>
      query.state.error !== null && "status" in query.state.error && query.state.error.status === 422 && 2000,
    staleTime: 10_000,
    gcTime: 10_000,
    retry: false,
  });
}
