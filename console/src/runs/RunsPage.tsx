import { Play } from "lucide-react";
import { useState } from "react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { usePaged, useRecentRuns } from "../api/queries";
import type { Run } from "../api/types";
import { importerName, usePackage } from "../package/context";
import { RunBadge } from "../ui/Badges";
import { PageHeader } from "../ui/Layout";
import { PagedTable } from "../ui/Paging";
import { Empty } from "../ui/States";
import { STARTERS, duration, fullTime, runKind } from "../ui/format";
import { COUNT_HEADS, CountCells } from "./Counts";

export function RunsPage(): ReactNode {
  const { outline } = usePackage();
  const [importer, setImporter] = useState("");
  const filter = (
    <select aria-label="Importer" value={importer} onChange={(event) => setImporter(event.target.value)}>
      <option value="">All importers</option>
      {outline.importers.map(({ key, name }) => (
        <option key={key} value={key}>
          {name ?? key}
        </option>
      ))}
    </select>
  );
  return (
    <>
      <PageHeader title="Runs" description="Every run can be looked into, continued and taken back." actions={filter} />
      <RunList key={importer} importer={importer || undefined} />
    </>
  );
}

function RunList({ importer }: { importer?: string }): ReactNode {
  const recent = useRecentRuns().data;
  const paged = usePaged<Run>("runs", { importer });
  const withProgress = (run: Run): Run => recent?.find((other) => other.run === run.run) ?? run;
  return (
    <div className="card">
      <PagedTable
        stacks
        label="Runs"
        head={["Started", "Importer", "Kind", "Status", ...COUNT_HEADS, "# Took"]}
        paged={paged}
        empty={
          <Empty icon={Play} title="No runs yet">
            Start one with Import on the <Link href="/">overview</Link>.
          </Empty>
        }
      >
        {(listed) => <RunRow key={listed.run} run={withProgress(listed)} />}
      </PagedTable>
    </div>
  );
}

function RunRow({ run }: { run: Run }): ReactNode {
  const { outline } = usePackage();
  return (
    <tr>
      <td>
        <Link href={`/runs/${run.run}`}>{run.startedAt ? fullTime(run.startedAt) : "Not yet"}</Link>
      </td>
      <td>
        {importerName(outline, run.importer)} <span className="muted">{run.connection}</span>
      </td>
      <td>
        {runKind(run)} <span className="muted">{run.trigger !== "manual" && `by ${STARTERS[run.trigger]}`}</span>
      </td>
      <td>
        <RunBadge run={run} />
      </td>
      <CountCells counts={run.counts} />
      <td className="count muted">{duration(run)}</td>
    </tr>
  );
}
