import { Play, Square, Undo2 } from "lucide-react";
import { useState } from "react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { isActive, useQueue, useRun } from "../api/queries";
import type { Run } from "../api/types";
import { ChangedRows } from "../mapping/Preview";
import { importerName, usePackage } from "../package/context";
import { Badge, RunBadge } from "../ui/Badges";
import { Card, PageHeader } from "../ui/Layout";
import { Failure, Loaded, Notice, Notices } from "../ui/States";
import { STARTERS, capitalised, duration, fullTime, number, plural, runKind, withoutCommand } from "../ui/format";
import { Changes } from "./Changes";
import { COUNTS, MappingCounts, hasChangedRows } from "./Counts";
import { UndoDialog } from "./UndoDialog";

export function RunPage({ id }: { id: string }): ReactNode {
  return <Loaded query={useRun(id)}>{(run) => <RunDetails run={run} />}</Loaded>;
}

function RunDetails({ run }: { run: Run }): ReactNode {
  const [{ outline }, queue, dryRunRequest] = [usePackage(), useQueue(), useQueue()];
  const [isUndoing, setUndoing] = useState(false);
  const path = `runs/${run.run}`;
  const facts = [
    run.connection && `for ${run.connection}`,
    run.startedAt && fullTime(run.startedAt),
    run.endedAt && `took ${duration(run)}`,
    `started by ${STARTERS[run.trigger]}`,
    run.version && `version ${run.version}`,
    run.run,
  ];
  const needsForce = !!run.error?.includes("--force");
  const previewUndo = (): void => {
    dryRunRequest.mutate({ path: `${path}/undo`, body: { dryRun: true } });
    setUndoing(true);
  };
  const actions = (
    <>
      {isActive(run) && (
        <button disabled={queue.isPending} onClick={() => queue.mutate({ path: `${path}/stop` })}>
          <Square size={13} aria-hidden /> Stop
        </button>
      )}
      {run.canResume && (
        <button
          className="primary"
          disabled={queue.isPending}
          onClick={() => queue.mutate({ path: `${path}/resume`, body: { force: needsForce } })}
        >
          <Play size={13} aria-hidden /> {needsForce ? "Continue all the same" : "Continue"}
        </button>
      )}
      {!isActive(run) && !run.dryRun && !run.undoes && !run.undoneBy && (
        <button onClick={previewUndo}>
          <Undo2 size={14} aria-hidden /> Undo
        </button>
      )}
    </>
  );
  return (
    <>
      <PageHeader
        up={["Runs", "/runs"]}
        title={`${runKind(run)} of ${importerName(outline, run.importer)}`}
        beside={
          <span className="row" role="status">
            <RunBadge run={run} /> {run.dryRun && <Badge>Dry run, nothing is written</Badge>}
          </span>
        }
        description={facts.filter(Boolean).join(" · ")}
        actions={actions}
      />
      <Failure error={queue.error} />
      <Remarks run={run} />
      <dl className="figures">
        {COUNTS.map((name) => (
          <div key={name}>
            <dt>{capitalised(name)}</dt>
            <dd className={run.counts[name] === 0 ? "muted" : undefined}>{number(run.counts[name])}</dd>
          </div>
        ))}
      </dl>
      {run.mappings.length > 0 && (
        <Card title="Mappings">
          <MappingCounts run={run} />
        </Card>
      )}
      {!isActive(run) && !run.dryRun && (
        <Card title="Changes">
          <Changes run={run.run} />
        </Card>
      )}
      {!isActive(run) &&
        run.dryRun &&
        !run.undoes &&
        !run.relinks &&
        run.mappings
          .filter(({ counts }) => hasChangedRows(counts))
          .map(({ mapping }) => (
            <div key={mapping} className="card padded">
              <ChangedRows mapping={mapping} connection={run.connection} />
            </div>
          ))}
      {isUndoing && <UndoDialog run={run} dryRunRequest={dryRunRequest} onClose={() => setUndoing(false)} />}
    </>
  );
}

function Remarks({ run }: { run: Run }): ReactNode {
  const { failed, conflicts, held } = run.counts;
  const open = [
    failed > 0 && plural(failed, "rejected row"),
    conflicts > 0 && plural(conflicts, "conflict"),
    held > 0 && plural(held, "held delete"),
  ].filter(Boolean);
  return (
    <>
      {isActive(run) && (
        <div className="progress">
          <span>{capitalised(run.activity ?? "starting")}</span>
          <div role="progressbar" aria-label="The run is under way" />
        </div>
      )}
      <Failure error={run.error && withoutCommand(run.error)} />
      {open.length > 0 && !run.dryRun && (
        <Notice tone="amber">
          This run left {new Intl.ListFormat("en").format(open as string[])}.{" "}
          <Link href="/items">Review open items</Link>
        </Notice>
      )}
      {run.undoes && (
        <Notice>
          This takes back <Link href={`/runs/${run.undoes}`}>run {run.undoes}</Link>.
        </Notice>
      )}
      {run.undoneBy && (
        <Notice>
          <Link href={`/runs/${run.undoneBy}`}>Run {run.undoneBy}</Link> has taken this back.
        </Notice>
      )}
      <Notices texts={run.notices} />
    </>
  );
}
