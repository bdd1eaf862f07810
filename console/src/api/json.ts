import { LosslessNumber, parse, stringify } from "lossless-json";

/** A number keeps its digits wherever JavaScript's own would change them: `18.90`, or an id of 20 digits. */
export const parseJson = (text: string): unknown =>
  parse(text, null, (digits) => (String(Number(digits)) === digits ? Number(digits) : new LosslessNumber(digits)));

export const toJson = (value: unknown, indent?: number): string => stringify(value, null, indent) ?? "";

const isNumber = (value: unknown): boolean => typeof value === "number" || value instanceof LosslessNumber;

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !isNumber(value);

export const asText = (value: unknown): string => (typeof value === "string" ? value : toJson(value));

/** Indented if it is JSON, and otherwise as it is. */
export function prettyAnswer(text: string): string {
  try {
    return toJson(parseJson(text), 2);
  } catch {
    return text;
  }
}
