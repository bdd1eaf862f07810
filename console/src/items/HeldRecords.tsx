import type { ReactNode } from "react";
import type { Item } from "../api/types";
import { usePackage } from "../package/context";
import { RecordLink } from "../records/RecordLink";
import { Table } from "../ui/Layout";
import { Failure } from "../ui/States";
import { Value } from "../ui/Values";
import { useRecordsOf } from "./groups";

const SHOWN_FIELDS = 6;

/** The records that a decision would delete or clear, as they are now. */
export function HeldRecords({ items }: { items: Item[] }): ReactNode {
  const { outline } = usePackage();
  const entity = outline.entities.find(({ key }) => key === items[0]?.entity);
  const records = useRecordsOf(items);
  const fields = entity?.fields.slice(0, SHOWN_FIELDS).map(({ name }) => name) ?? [];
  return (
    <>
      <Failure error={records.error} />
      <Table label="Held records" head={["Key", ...fields]}>
        {items.map((item, position) => {
          const record = records.data?.find(({ id }) => String(id) === item.record);
          return (
            <tr key={position}>
              <td>
                <RecordLink entity={item.entity} id={item.record}>
                  <Value value={item.key} />
                </RecordLink>
              </td>
              {fields.map((field) => (
                <td key={field}>{record && <Value value={record[field]} />}</td>
              ))}
            </tr>
          );
        })}
      </Table>
    </>
  );
}
