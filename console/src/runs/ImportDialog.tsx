import { useState } from "react";
import type { ReactNode } from "react";
import { useLocation } from "wouter";
import { pageOf, useQueue } from "../api/queries";
import { importerName, usePackage } from "../package/context";
import { Dialog, Switch } from "../ui/Layout";
import { Failure } from "../ui/States";

const OPTIONS = {
  dryRun: "Only count what would change",
  restoreDeleted: "Bring back records that were deleted here",
  force: "Go on although the target's schema has changed",
};

export function ImportDialog({ importer, onClose }: { importer: string; onClose: () => void }): ReactNode {
  const [{ outline }, queue, [, navigate]] = [usePackage(), useQueue(), useLocation()];
  const [options, setOptions] = useState<Record<string, boolean>>({});
  const start = (): void =>
    queue.mutate(
      { path: "runs", body: { importer, full: true, ...options } },
      { onSuccess: (queued) => navigate(pageOf(queued)) },
    );
  return (
    <Dialog
      title={`Import ${importerName(outline, importer)}`}
      onClose={onClose}
      footer={
        <button className="primary" disabled={queue.isPending} onClick={start}>
          {options.dryRun ? "Start dry run" : "Start import"}
        </button>
      }
    >
      <p className="muted">Reads everything from the source and writes what differs. The run can be undone.</p>
      {Object.entries(OPTIONS).map(([name, label]) => (
        <Switch
          key={name}
          label={label}
          isOn={!!options[name]}
          onChange={(isOn) => setOptions({ ...options, [name]: isOn })}
        />
      ))}
      <Failure error={queue.error} />
    </Dialog>
  );
}
