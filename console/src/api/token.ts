import { useSyncExternalStore } from "react";

const SLOT = "inlet-token";
const listeners = new Set<() => void>();

export const token = (): string | null => localStorage.getItem(SLOT);

export function setToken(value: string | null): void {
  if (value === null) localStorage.removeItem(SLOT);
  else localStorage.setItem(SLOT, value);
  listeners.forEach((listener) => listener());
}

/** The link carries the token behind `#`, which no server sees. It leaves the address bar at once. */
export function takeTokenFromLink(works: (token: string) => Promise<unknown>): void {
  const [route, query] = location.hash.split("?");
  const given = new URLSearchParams(query).get("token");
  if (given === null) return;
  history.replaceState(null, "", route);
  // An old link must not sign anyone out.
  if (token() === null) setToken(given);
  else
    works(given).then(
      () => setToken(given),
      () => {},
    );
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  addEventListener("storage", listener);
  return () => (listeners.delete(listener), removeEventListener("storage", listener));
}

export const useToken = (): string | null => useSyncExternalStore(subscribe, token);
