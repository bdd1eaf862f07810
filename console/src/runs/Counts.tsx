import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Run, Schemas } from "../api/types";
import { Table } from "../ui/Layout";
import { capitalised, number } from "../ui/format";

export const COUNTS = [
  "read",
  "created",
  "updated",
  "unchanged",
  "skipped",
  "deleted",
  "failed",
  "conflicts",
  "held",
] as const;

export const COUNT_HEADS = COUNTS.map((name) => `# ${capitalised(name)}`);

/** Whether a dry run with these counts has rows to show as examples. */
export const hasChangedRows = ({ created, updated, failed }: Schemas["Counts"]): boolean =>
  created + updated + failed > 0;

export function CountCells({ counts }: { counts: Schemas["Counts"] }): ReactNode {
  return COUNTS.map((name) => (
    <td key={name} className={counts[name] === 0 ? "count muted zero" : "count"}>
      {counts[name] === 0 ? "–" : number(counts[name])}
    </td>
  ));
}

export function MappingCounts({ run }: { run: Run }): ReactNode {
  return (
    <Table stacks label="Counts per mapping" head={["Mapping", "Into", "Mode", ...COUNT_HEADS]}>
      {run.mappings.map(({ mapping, entity, parent, mode, counts }) => (
        <tr key={mapping}>
          <td>
            <Link href={`/mappings/${mapping}`}>{mapping}</Link>
          </td>
          <td>{parent ? `part of ${parent}` : entity}</td>
          <td>{mode}</td>
          <CountCells counts={counts} />
        </tr>
      ))}
    </Table>
  );
}
