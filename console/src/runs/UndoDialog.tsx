import type { ReactNode } from "react";
import { useLocation } from "wouter";
import { isActive, useQueue, useRun } from "../api/queries";
import type { Run } from "../api/types";
import { Spinner } from "../ui/Badges";
import { Dialog } from "../ui/Layout";
import { Failure, Notices } from "../ui/States";
import { number } from "../ui/format";

interface Props {
  run: Run;
  /** For a dry run of the undo. */
  dryRunRequest: ReturnType<typeof useQueue>;
  onClose: () => void;
}

const EFFECTS = {
  deleted: "Removed",
  updated: "Set back",
  created: "Brought back",
  skipped: "Left as edited",
} as const;

export function UndoDialog({ run, dryRunRequest, onClose }: Props): ReactNode {
  const [queue, [, navigate], dryRun] = [useQueue(), useLocation(), useRun(dryRunRequest.data?.runs[0])];
  const error = dryRunRequest.error ?? dryRun.error ?? dryRun.data?.error;
  const effect = dryRun.data && !isActive(dryRun.data) && !error ? dryRun.data : undefined;
  const undo = (): void =>
    queue.mutate({ path: `runs/${run.run}/undo` }, { onSuccess: ({ runs }) => navigate(`/runs/${runs[0]}`) });
  return (
    <Dialog
      wide
      title="Undo this run?"
      onClose={onClose}
      footer={
        <button className="danger" disabled={!effect || queue.isPending} onClick={undo}>
          Undo run
        </button>
      }
    >
      <p className="muted">
        This is the most that would happen to the run's records. Whatever was edited since stays, and so does a record
        that others in your database refer to. Automatic sync then pauses until the next manual run, which imports these
        rows afresh.
      </p>
      {!effect && !error && (
        <p className="row muted" role="status">
          <Spinner /> Counting: {dryRun.data?.activity ?? "starting"}
        </p>
      )}
      {effect && (
        <dl className="figures">
          {Object.entries(EFFECTS).map(([count, name]) => (
            <div key={count}>
              <dt>{name}</dt>
              <dd>{number(effect.counts[count as keyof typeof EFFECTS])}</dd>
            </div>
          ))}
        </dl>
      )}
      <Notices texts={effect?.notices ?? []} />
      <Failure error={error ?? queue.error} />
    </Dialog>
  );
}
