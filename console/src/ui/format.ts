import type { Run } from "../api/types";

export const number = (count: number): string => count.toLocaleString("en");

export const plural = (count: number, noun: string): string => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** A field's name in front of a colon stays as it is. */
export const capitalised = (text: string): string =>
  /^\S+:/.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1);

export const fullTime = (instant: string): string =>
  new Date(instant).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

export function relativeTime(instant: string, now: number): string {
  const seconds = (Date.parse(instant) - now) / 1000;
  const units = [
    ["day", 86_400],
    ["hour", 3600],
    ["minute", 60],
  ] as const;
  const unit = units.find(([, size]) => Math.abs(seconds) >= size);
  if (unit === undefined) return seconds > 5 ? "in a moment" : "just now";
  return new Intl.RelativeTimeFormat("en").format(Math.round(seconds / unit[1]), unit[0]);
}

export function duration({ startedAt, endedAt }: Run): string {
  if (!startedAt || !endedAt) return "";
  const seconds = (Date.parse(endedAt) - Date.parse(startedAt)) / 1000;
  return seconds < 90 ? `${seconds.toFixed(seconds < 10 ? 1 : 0)} s` : `${Math.round(seconds / 60)} min`;
}

export function every(minutes: number): string {
  const [count, unit] =
    minutes % 1440 === 0 ? [minutes / 1440, "day"] : minutes % 60 === 0 ? [minutes / 60, "hour"] : [minutes, "minute"];
  return `every ${count === 1 ? unit : plural(count, unit)}`;
}

export const STARTERS: Record<Run["trigger"], string> = {
  manual: "hand",
  schedule: "schedule",
  webhook: "webhook",
  newFile: "a new file",
};

export function runKind(run: Run): string {
  if (run.undoes) return "Undo";
  if (run.relinks) return "Relink";
  if (run.decides) return "Decision";
  return run.mode === "full" ? "Full import" : "Sync";
}

/** What a run changed, in a few words. */
export function effect({ counts, error }: Run): string {
  const changes = (["created", "updated", "deleted", "failed"] as const).filter((name) => counts[name] > 0);
  return changes.map((name) => `${number(counts[name])} ${name}`).join(", ") || (error ? "see why" : "no changes");
}

/** Without the sentence that tells what to type, where the page has a button for that. */
export const withoutCommand = (message: string): string =>
  message.replace(/(, or [^.`]*| Run )`inlet [^`]*`[^.]*\./, (found) => (found.startsWith(",") ? "." : ""));
