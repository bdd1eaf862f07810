import { useState } from "react";

export type Bind = (name: string) => { value: string; onChange: (value: string) => void };

/** Texts by name, and the properties that tie a control to one of them. One that isn't set is empty. */
export function useBound(start: Record<string, string | undefined> = {}): [(name: string) => string, Bind] {
  const [values, setValues] = useState(start);
  const bind: Bind = (name) => ({
    value: values[name] ?? "",
    onChange: (value) => setValues((all) => ({ ...all, [name]: value })),
  });
  return [(name) => (values[name] ?? "").trim(), bind];
}
