import { useMutation, useQueryClient } from "@tanstack/react-query";
import { ArrowRight, Download, RefreshCw } from "lucide-react";
import { useState } from "react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { put } from "../api/client";
import { LIVE, isActive, useQueue, useRecentRuns } from "../api/queries";
import type { Schemas } from "../api/types";
import { openCount } from "../items/groups";
import { usePackage } from "../package/context";
import { describeClock, destination } from "../package/settings";
import { ImportDialog } from "../runs/ImportDialog";
import { RelinkDialog } from "../runs/RelinkDialog";
import { Badge, HEALTH, HealthDot, RunBadge } from "../ui/Badges";
import { Switch } from "../ui/Layout";
import { Failure, Message, Notice } from "../ui/States";
import { Time } from "../ui/Values";
import { capitalised, effect, number, plural, withoutCommand } from "../ui/format";

export function ImporterBlock({ status }: { status: Schemas["ImporterStatus"] }): ReactNode {
  const [{ api, outline, saved }, queries, queue] = [usePackage(), useQueryClient(), useQueue()];
  const [dialog, setDialog] = useState<"import" | "relink">();
  const { importer, connector } = status;
  const runs = useRecentRuns().data?.filter((run) => run.importer === importer);
  const run = runs?.findLast(isActive) ?? runs?.[0] ?? status.lastRun;
  const clock = describeClock(saved, connector, importer);
  const sync = useMutation({
    mutationFn: (on: boolean) => put(`${api}/sync`, { importer, on }),
    onSuccess: () => queries.invalidateQueries({ queryKey: [LIVE, api, "status"] }),
  });
  const isIdle = status.mappings.length === 0 || queue.isPending;

  return (
    <section className="importer" aria-label={status.name ?? importer}>
      <header>
        <div className="row">
          <h3>{status.name ?? importer}</h3>
          {run?.retry ? (
            <Badge tone="amber">Retrying</Badge>
          ) : status.lastRun || status.health !== "green" ? (
            <Badge tone={status.health}>{HEALTH[status.health]}</Badge>
          ) : (
            <Badge>Not imported yet</Badge>
          )}
          {status.connections && (
            <Link href="/connections">
              {plural(status.connections.total, "connection")}
              {status.connections.red > 0 && `, ${number(status.connections.red)} failing`}
            </Link>
          )}
        </div>
        <div className="row">
          {status.lastRun && (
            <button
              className="quiet"
              disabled={isIdle}
              title="Finds the records again by their keys"
              onClick={() => setDialog("relink")}
            >
              Relink
            </button>
          )}
          <button disabled={isIdle} title="Reads everything" onClick={() => setDialog("import")}>
            <Download size={14} aria-hidden /> Import
          </button>
          <button
            className="primary"
            disabled={isIdle}
            title="Reads what has changed"
            onClick={() => queue.mutate({ path: "runs", body: { importer } })}
          >
            <RefreshCw size={14} aria-hidden /> Sync now
          </button>
        </div>
      </header>
      <ol className="run-order">
        {status.mappings.map(({ mapping: key, health, records, open }) => {
          const mapping = outline.mappings.find((it) => it.key === key);
          return (
            <li key={key}>
              <Link href={`/mappings/${key}`}>{key}</Link>
              <ArrowRight size={13} aria-label="into" />
              <span>{mapping && destination(mapping)}</span>
              {openCount(open) > 0 && (
                <Link className="badge amber" href="/items">
                  {number(openCount(open))} open
                </Link>
              )}
              <span className="muted end">{mapping?.parent ? "" : plural(records, "record")}</span>
              <HealthDot light={health} />
            </li>
          );
        })}
      </ol>
      {status.mappings.length === 0 && (
        <p className="muted">
          No mappings yet. <Link href="/mappings">Add or move one here.</Link>
        </p>
      )}
      {status.health !== "green" && (
        <Notice tone="amber">
          {[
            ...(!status.connections && !status.needsReconnecting && status.lastRun?.error
              ? [withoutCommand(status.lastRun.error)]
              : []),
            ...status.reasons,
          ].map((reason) => (
            <p key={reason}>
              <Message text={capitalised(reason)} />
            </p>
          ))}
          {(status.needsReconnecting || status.lastRun?.error?.includes("Reconnect")) && (
            <Link href="/connections">Reconnect</Link>
          )}
        </Notice>
      )}
      {status.pausedByUndo && <Notice>A run was undone, so automatic sync waits for the next manual run.</Notice>}
      <Failure error={queue.error ?? sync.error} />
      <footer>
        {run && (
          <span className="row">
            <RunBadge run={run} />
            <Link href={`/runs/${run.run}`}>
              {isActive(run) ? `${run.activity ?? "starting"}, ${number(run.counts.read)} read` : effect(run)}
            </Link>
            <span className="muted">
              {run.endedAt ? (
                <Time instant={run.endedAt} />
              ) : (
                run.startedAt && (
                  <>
                    began <Time instant={run.startedAt} />
                  </>
                )
              )}
            </span>
          </span>
        )}
        <span className="muted end">
          {!clock ? (
            "Runs on request"
          ) : status.nextRun ? (
            <>
              Next <Time instant={status.nextRun} isAhead />
            </>
          ) : (
            status.sync && !status.lastSuccess && "Begins after the first import"
          )}
        </span>
        {clock && (
          <Switch
            label={`Automatic sync ${clock}`}
            isOn={sync.isPending ? sync.variables : status.sync}
            onChange={sync.mutate}
          />
        )}
      </footer>
      {dialog === "import" && <ImportDialog importer={importer} onClose={() => setDialog(undefined)} />}
      {dialog === "relink" && <RelinkDialog importer={importer} onClose={() => setDialog(undefined)} />}
    </section>
  );
}
