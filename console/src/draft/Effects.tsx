// What a run would do once a draft is saved, by a dry run of each importer that it touches.

import { useQuery } from "@tanstack/react-query";
import { useEffect } from "react";
import type { ReactNode } from "react";
import { get, ofConnection, post } from "../api/client";
import { isActive, useRun } from "../api/queries";
import type { Connection, Page, Schemas } from "../api/types";
import { ChangedRows } from "../mapping/Preview";
import { importerName, usePackage } from "../package/context";
import type { Edit } from "../package/draft";
import { MappingCounts, hasChangedRows } from "../runs/Counts";
import { Spinner } from "../ui/Badges";
import { Failure, Notice, Notices } from "../ui/States";

type Touched = Schemas["Touched"];

export function Effects({ touched, edit }: { touched: Touched[]; edit: Edit }): ReactNode {
  if (touched.length === 0) return <p className="muted">No mapping reads or writes differently.</p>;
  const named = (change: Touched["change"]): string =>
    touched.flatMap((it) => (it.change === change ? it.mapping : [])).join(", ");
  const running = touched.filter(({ change }) => change !== "removed");
  return (
    <>
      <Notice>
        {named("added") && `Adds ${named("added")}. `}
        {named("changed") && `Changes ${named("changed")}, which the next run reads in full. `}
        {named("removed") && `Removes ${named("removed")}, whose records stay.`}
      </Notice>
      {[...Map.groupBy(running, ({ importer }) => importer)].map(([importer, own]) => (
        <DryRun key={importer} importer={importer} touched={own} edit={edit} />
      ))}
    </>
  );
}

function DryRun({ importer, touched, edit }: { importer: string; touched: Touched[]; edit: Edit }): ReactNode {
  const { root, outline, connection } = usePackage();
  const connector = outline.connectors.find(({ key }) => key === touched[0]?.connector);
  const started = useQuery({
    queryKey: ["dry run", root, importer, edit],
    async queryFn() {
      const first = async (): Promise<string | null | undefined> => {
        const { data } = await get<Page<Connection>>(`${root}/connections`, { connector: connector?.key });
        return data.find(({ state }) => state === "connected")?.key;
      };
      const key = connector?.hasConnections ? (connection ?? (await first())) : undefined;
      if (connector?.hasConnections && !key)
        throw new Error("No account is connected, so there is nothing to try it on.");
      return (await post<Schemas["Queued"]>(`${ofConnection(root, key)}/runs`, { importer, edit, dryRun: true }))
        .runs[0];
    },
    gcTime: 0,
    retry: false,
  });
  const [id, run] = [started.data, useRun(started.data).data];
  // It would keep the importer's other runs waiting. One that has ended refuses this.
  useEffect(() => () => void (id && post(`${root}/runs/${id}/stop`).catch(() => {})), [root, id]);
  const title = `What a run of ${importerName(outline, importer)} would do${run?.connection ? ` for ${run.connection}` : ""}`;
  const writes = run?.mappings.filter(
    ({ mapping, counts }) => hasChangedRows(counts) && touched.some((it) => it.mapping === mapping),
  );
  return (
    <section className="stack" aria-label={title}>
      <h3>{title}</h3>
      <Failure error={started.error ?? run?.error} />
      {!started.error && (!run || isActive(run)) && (
        <p className="row muted" role="status">
          <Spinner /> Counting: {run?.activity ?? "starting"}. You can save without waiting.
        </p>
      )}
      {run && !isActive(run) && !run.error && (
        <>
          <MappingCounts run={run} />
          <Notices texts={run.notices} />
          {writes?.map(({ mapping }) => (
            <ChangedRows key={mapping} mapping={mapping} edit={edit} connection={run.connection} />
          ))}
        </>
      )}
    </section>
  );
}
