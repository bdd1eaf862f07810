import { structuredPatch } from "diff";
import type { ReactNode } from "react";
import { Code } from "../ui/Values";

export function Differences({ before, after }: { before: string; after: string }): ReactNode {
  const { hunks } = structuredPatch("", "", before, after, "", "", { context: 3 });
  if (hunks.length === 0) return <Code text={after} label="The package" />;
  return (
    <div className="code differences" tabIndex={0} role="group" aria-label="Differences">
      {hunks.map(({ newStart, lines }) => (
        <div key={newStart}>
          <p className="muted">From line {newStart}</p>
          {lines.map((line, position) => {
            const Line = line.startsWith("+") ? "ins" : line.startsWith("-") ? "del" : "span";
            return <Line key={position}>{line}</Line>;
          })}
        </div>
      ))}
    </div>
  );
}
