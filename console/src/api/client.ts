import { isObject, parseJson, toJson } from "./json";
import { setToken, token } from "./token";
import type { Schemas } from "./types";

export class ApiError extends Error {
  constructor(
    message: string,
    /** 0 if there was no answer. */
    readonly status: number,
    readonly mistakes: Schemas["Mistake"][] = [],
  ) {
    super(message);
  }
}

export type Query = Record<string, string | number | null | undefined>;

/** A package's path whose calls are limited to one connection. */
export const ofConnection = (root: string, key?: string | null): string => (key ? `${root};${key}` : root);

export function get<T>(path: string, query: Query = {}): Promise<T> {
  const given = Object.entries(query).flatMap(([name, value]) => (value == null ? [] : [[name, String(value)]]));
  return send("GET", given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path);
}

export const post = <T>(path: string, body: object = {}): Promise<T> => send("POST", path, body);

export const put = <T>(path: string, body: object): Promise<T> => send("PUT", path, body);

export async function send<T>(method: string, path: string, body?: object, bearer = token()): Promise<T> {
  const [, root, connection, rest] = /^(packages\/[^/;]+);([^/?]+)(.*)$/s.exec(path) ?? [];
  const url = rest === undefined ? path : `${root}${rest}${rest.includes("?") ? "&" : "?"}connection=${connection}`;
  const response = await fetch(`api/${url}`, {
    method,
    headers: {
      Authorization: `Bearer ${bearer}`,
      "Content-Type": body instanceof Blob ? "application/octet-stream" : "application/json",
    },
    body: body instanceof Blob ? body : body && toJson(body),
  }).catch(() => {
    throw new ApiError("Inlet doesn't answer. Check that it is still running.", 0);
  });
  const isJson = response.headers.get("Content-Type")?.includes("json");
  const answer = isJson ? parseJson(await response.text()) : await response.blob();
  if (response.ok) return answer as T;
  if (response.status === 401 && bearer === token()) setToken(null);
  if (response.status === 413) throw new ApiError("This is too large. A file may have 64 MB, or 4 MB on AWS.", 413);
  const problem: Partial<Schemas["Problem"]> = isObject(answer) ? answer : {};
  throw new ApiError(problem.error ?? `The server answered ${response.status}.`, response.status, problem.mistakes);
}
