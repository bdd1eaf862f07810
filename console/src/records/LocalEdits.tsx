import { Equal } from "lucide-react";
import type { ReactNode } from "react";
import { usePaged, useQueue } from "../api/queries";
import type { Schemas } from "../api/types";
import { PagedTable } from "../ui/Paging";
import { Empty, Failure, Notices } from "../ui/States";
import { Value } from "../ui/Values";
import { RecordLink } from "./RecordLink";

export function LocalEdits({ entity }: { entity: string }): ReactNode {
  const [paged, queue] = [usePaged<Schemas["LocalEdit"]>(`entities/${entity}/edits`), useQueue()];
  const release = (record: string, field: string): void =>
    queue.mutate({
      path: `entities/${entity}/records/${encodeURIComponent(record)}/release`,
      body: { fields: [field] },
    });
  return (
    <>
      <Failure error={queue.error} />
      <Notices texts={paged.query.data?.notices ?? []} />
      <PagedTable
        stacks
        label="Local edits"
        head={["Record", "Field", "Here", "At the source", "_ Release"]}
        paged={paged}
        empty={<Empty icon={Equal} title="No mapped field has been edited here" />}
      >
        {({ record, key, field, local, source, sourceKnown }) => (
          <tr key={record + field}>
            <td>
              <RecordLink entity={entity} id={record}>
                <Value value={key} />
              </RecordLink>
            </td>
            <td>{field}</td>
            <td>
              <Value value={local} />
            </td>
            <td>{sourceKnown ? <Value value={source} /> : <span className="nothing">not known</span>}</td>
            <td className="count">
              <button disabled={queue.isPending} onClick={() => release(record, field)}>
                Give back to the source
              </button>
            </td>
          </tr>
        )}
      </PagedTable>
    </>
  );
}
