// A package as plain data. The API turns operations on it into text. They are applied here too, so that a control shows
// what was typed at once.

import { LosslessNumber } from "lossless-json";
import { Document, Scalar, parseDocument, visit } from "yaml";
import { asText, isObject, toJson } from "../api/json";
import type { Schemas } from "../api/types";

/** As controls show it: numbers and booleans are text. */
export type Written = string | null | Written[] | { [key: string]: Written | undefined };

/** A map's key, a list's position, or the list's item that has this entry, such as `{ key: "orders" }`. */
export type Step = string | number | Record<string, string>;
export type Path = readonly Step[];
export type Operation = Schemas["Operation"];

/** YAML that goes in as it is typed. */
export class Snippet {
  constructor(readonly text: string) {}
}

/** Data that goes in with its types as they are. */
export class Exact {
  constructor(readonly data: unknown) {}
}

/** `undefined` removes what is there. */
export type NewValue = Written | Snippet | Exact | undefined;

export const isRecord = (value: Written | undefined): value is Record<string, Written | undefined> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

const mapped = (data: unknown, leaf: (scalar: unknown) => unknown): unknown => {
  if (Array.isArray(data)) return data.map((item) => mapped(item, leaf));
  if (!isObject(data)) return leaf(data);
  const entries = Object.entries(data).filter(([, item]) => item !== undefined);
  return Object.fromEntries(entries.map(([name, item]) => [name, mapped(item, leaf)]));
};

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?$/;

function typed(text: unknown): unknown {
  if (text === "true" || text === "false") return text === "true";
  return typeof text === "string" && NUMBER.test(text) ? new LosslessNumber(text) : text;
}

const plain = (text: string): unknown => (["", "~", "null"].includes(text) ? null : typed(text));

export class PackageView {
  constructor(readonly root: unknown) {}

  data(path: Path): unknown {
    return path.reduce(child, this.root);
  }

  get(path: Path): Written | undefined {
    return (mapped(this.data(path), (it) => (it == null ? null : asText(it))) as Written) ?? undefined;
  }

  text(path: Path): string | undefined {
    const data = this.data(path);
    return data == null || Array.isArray(data) || isObject(data) ? undefined : asText(data);
  }

  has(path: Path): boolean {
    return this.data(path) != null;
  }

  /** A single value counts as a list of one. */
  list(path: Path): Written[] {
    const value = this.get(path);
    return Array.isArray(value) ? value : value === undefined ? [] : [value];
  }

  /** One entry of each of a list's items. */
  pluck(path: Path, name = "key"): string[] {
    const items = this.data(path);
    return (Array.isArray(items) ? items : []).flatMap((item) => new PackageView(item).text([name]) ?? []);
  }

  /** The keys of a map that have a value. */
  names(path: Path): string[] {
    const data = this.data(path);
    return isObject(data) ? Object.keys(data).filter((name) => data[name] !== null) : [];
  }

  yaml(path: Path): string {
    if (!this.has(path)) return "";
    const scalar = (it: unknown): Scalar => {
      const isLookalike = typeof it === "string" && (it === "" || plain(it) !== it);
      return Object.assign(new Scalar(asText(it)), { type: isLookalike ? "QUOTE_DOUBLE" : undefined });
    };
    return new Document(mapped(this.data(path), scalar), { schema: "failsafe" }).toString({ lineWidth: 80 }).trimEnd();
  }

  /** With each item named by its position, as the API's mistakes have it. */
  positions(path: Path): Path {
    return path.map((step, depth) =>
      typeof step === "object" ? positionOf(this.data(path.slice(0, depth)), step) : step,
    );
  }

  after(operations: readonly Operation[]): PackageView {
    return new PackageView(operations.reduce((data, it) => applied(data, it.path, valueOf(it, data)), this.root));
  }

  /** Typed text becomes a number or a boolean, unless it takes the place of text that only looked like one. */
  operation(path: Path, value: NewValue): Operation {
    const [steps, old] = [[...path], this.data(path)];
    if (value instanceof Snippet) return { path: steps, yaml: value.text };
    if (value instanceof Exact) return { path: steps, value: value.data };
    const staysText = typeof value === "string" && typeof old === "string" && typed(old) !== old;
    return { path: steps, value: value === undefined || staysText ? value : mapped(value, typed) };
  }
}

function valueOf({ path, value, yaml }: Operation, root: unknown): unknown {
  if (yaml == null) return value;
  const document = parseDocument(yaml, { schema: "failsafe" });
  visit(document, {
    Scalar: (role, node) => void (role !== "key" && node.type === "PLAIN" && (node.value = plain(String(node.value)))),
  });
  try {
    if (document.errors.length === 0) return document.toJS();
  } catch {
    // An alias without its anchor.
  }
  return path.reduce(child, root) ?? null;
}

function positionOf(items: unknown, step: Exclude<Step, string>): number {
  if (typeof step === "number") return step;
  const isWanted = (item: unknown): boolean =>
    isObject(item) && Object.entries(step).every(([name, text]) => asText(item[name]) === text);
  return Array.isArray(items) ? items.findIndex(isWanted) : -1;
}

function child(data: unknown, step: Step): unknown {
  if (typeof step !== "string") return Array.isArray(data) ? data[positionOf(data, step)] : undefined;
  if (isObject(data)) return Object.hasOwn(data, step) ? data[step] : undefined;
  // A bare word stands for `{ type: … }`.
  return step === "type" && typeof data === "string" ? data : undefined;
}

function applied(data: unknown, [step, ...rest]: Path, value: unknown): unknown {
  if (step === undefined) return value;
  const old = child(data, step);
  if (value === undefined && old === undefined) return data;
  const inner = applied(old ?? (typeof step === "object" ? step : undefined), rest, value);
  if (typeof step === "string") {
    const map = { ...(isObject(data) ? data : typeof data === "string" && { type: data }), [step]: inner };
    return Object.fromEntries(Object.entries(map).filter(([, item]) => item !== undefined));
  }
  const items = Array.isArray(data) ? data : data == null ? [] : [data];
  const position = positionOf(items, step);
  return items.toSpliced(position < 0 ? items.length : position, 1, ...(inner === undefined ? [] : [inner]));
}

/** The order of a map's keys doesn't matter. */
export function isSame(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a) && Array.isArray(b)) return a.length === b.length && a.every((item, at) => isSame(item, b[at]));
  if (isObject(a) && isObject(b))
    return Object.keys({ ...a, ...b }).every((name) => isSame(a[name] ?? null, b[name] ?? null));
  return toJson(a) === toJson(b);
}

export const startsWith = (path: Path, start: Path): boolean => isSame(path.slice(0, start.length), start);

/**
 * The operations with one more, and without those that it overrules. So what is changed and changed back leaves none.
 */
export function appended(start: PackageView, operations: readonly Operation[], next: Operation): Operation[] {
  const shifts = ({ path, value, yaml }: Operation): boolean =>
    typeof path.at(-1) === "number" && value === undefined && yaml == null;
  const isOverruled = (earlier: Operation): boolean =>
    startsWith(earlier.path, next.path) && !(shifts(earlier) && earlier.path.length === next.path.length);
  // A position means the same item only until the list changes.
  const from = shifts(next)
    ? operations.length
    : next.path.some((step) => typeof step === "number")
      ? operations.findLastIndex((it) => !isOverruled(it)) + 1
      : 0;
  const kept = operations.filter((earlier, at) => at < from || !isOverruled(earlier));
  const before = start.after(kept);
  const isNeeded =
    next.yaml == null ? !isSame(before.data(next.path), next.value) : next.yaml !== before.yaml(next.path);
  return isNeeded ? [...kept, next] : kept;
}
