import { Equal } from "lucide-react";
import type { ReactNode } from "react";
import { usePaged } from "../api/queries";
import type { Schemas } from "../api/types";
import { RecordLink } from "../records/RecordLink";
import { OutcomeBadge } from "../ui/Badges";
import { PagedTable } from "../ui/Paging";
import { Empty } from "../ui/States";
import { Changed, Value } from "../ui/Values";

export function Changes({ run }: { run: string }): ReactNode {
  const paged = usePaged<Schemas["RecordChange"]>(`runs/${run}/changes`);
  return (
    <PagedTable
      stacks
      label="Changes"
      head={["Record", "Entity", "Action", "Fields"]}
      paged={paged}
      empty={<Empty icon={Equal} title="No record changed" />}
    >
      {({ key, entity, record, action, fields }, position) => (
        <tr key={position}>
          <td>
            <RecordLink entity={entity} id={action === "deleted" ? null : record}>
              <Value value={key} />
            </RecordLink>
          </td>
          <td>{entity}</td>
          <td>
            <OutcomeBadge outcome={action} />
          </td>
          <td className="fill">
            {fields.map(({ field, before, after }) => (
              <div key={field} className="row">
                <span className="muted">{field}</span> <Changed before={before} after={after} />
              </div>
            ))}
          </td>
        </tr>
      )}
    </PagedTable>
  );
}
