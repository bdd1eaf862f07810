import { diffArrays } from "diff";

const lines = (text: string): string[] => text.split(/\r?\n/);

/** A line without what a printer may choose differently: all blanks behind its indentation. */
const essence = (line: string): string => line.replace(/(?<=\S)\s+/g, "").trimEnd();

/**
 * Carries the difference between two printings of a document over to its `original` text. A printer evens out spacing
 * and joins broken lines, which should happen only where something has changed.
 */
export function keepLayout(original: string, before: string, after: string): string {
  const printed = lines(before);
  const [removed, inserted] = [new Set<number>(), new Map<number, string[]>()];
  let position = 0;
  for (const part of diffArrays(printed, lines(after))) {
    if (part.added) inserted.set(position, part.value);
    else for (const end = position + part.count; position < end; position++) if (part.removed) removed.add(position);
  }

  const result: string[] = [];
  const takeInserted = (at: number): string[] => {
    const taken = inserted.get(at) ?? [];
    inserted.delete(at);
    return taken;
  };
  position = 0;
  for (const stretch of align(lines(original), printed)) {
    result.push(...takeInserted(position));
    const positions = Array.from({ length: stretch.printed }, () => position++);
    if (positions.every((at) => !removed.has(at) && !inserted.has(at))) result.push(...stretch.original);
    else for (const at of positions) result.push(...takeInserted(at), ...(removed.has(at) ? [] : [printed[at] ?? ""]));
  }
  return [...result, ...takeInserted(position)].join(original.includes("\r\n") ? "\r\n" : "\n");
}

interface Stretch {
  original: string[];
  /** How many lines the printer makes of it. */
  printed: number;
}

function align(original: string[], printed: string[]): Stretch[] {
  const stretches: Stretch[] = [];
  let [position, differing]: [number, Stretch | undefined] = [0, undefined];
  for (const part of diffArrays(original.map(essence), printed.map(essence))) {
    const own = part.added ? [] : original.slice(position, (position += part.count));
    if (!part.added && !part.removed) {
      stretches.push(...own.map((line) => ({ original: [line], printed: 1 })));
      differing = undefined;
      continue;
    }
    if (differing === undefined) stretches.push((differing = { original: [], printed: 0 }));
    differing.original.push(...own);
    differing.printed += part.added ? part.count : 0;
  }
  return stretches;
}
