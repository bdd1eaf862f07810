import type { ReactNode } from "react";
import { useLocation } from "wouter";
import { pageOf, useQueue } from "../api/queries";
import { Select, plain } from "../forms/Inputs";
import { useBound } from "../forms/bound";
import { usePackage } from "../package/context";
import { Dialog } from "../ui/Layout";
import { Failure } from "../ui/States";

const TAKES = Object.entries({
  "": "Open a conflict",
  source: "Take the source's value",
  local: "Keep the record's value",
});

export function RelinkDialog({ importer, onClose }: { importer: string; onClose: () => void }): ReactNode {
  const [{ outline }, queue, [, navigate]] = [usePackage(), useQueue(), useLocation()];
  const mappings = outline.mappings.filter((it) => it.importer === importer && !it.parent).map(({ key }) => key);
  const [value, bind] = useBound({ mapping: mappings[0] });
  const start = (dryRun: boolean): void =>
    queue.mutate(
      { path: "relink", body: { mapping: value("mapping") || undefined, take: value("take") || undefined, dryRun } },
      { onSuccess: (queued) => navigate(pageOf(queued)) },
    );
  const footer = (
    <>
      <button disabled={queue.isPending} onClick={() => start(true)}>
        Only count
      </button>
      <button className="primary" disabled={queue.isPending} onClick={() => start(false)}>
        Start relink
      </button>
    </>
  );
  return (
    <Dialog title="Find the records again" onClose={onClose} footer={footer}>
      <p className="muted">
        For after a restore or a change of database. It reads everything, and links each row to the record that has its
        key.
      </p>
      <Select label="Mapping" options={[...plain(mappings), ["", "All of the package"]]} {...bind("mapping")} />
      <Select label="Where row and record differ" options={TAKES} {...bind("take")} />
      <Failure error={queue.error} />
    </Dialog>
  );
}
