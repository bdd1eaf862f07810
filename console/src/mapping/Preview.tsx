import { useQuery } from "@tanstack/react-query";
import { Rows3 } from "lucide-react";
import { useState } from "react";
import type { ReactNode } from "react";
import { ofConnection, post } from "../api/client";
import { isObject, toJson } from "../api/json";
import type { Schemas } from "../api/types";
import { usePackage } from "../package/context";
import { useLive } from "../package/draft";
import type { Edit } from "../package/draft";
import { Badge, OutcomeBadge, Spinner } from "../ui/Badges";
import { Card, Table } from "../ui/Layout";
import { Empty, Loaded, Message, Notices } from "../ui/States";
import { Changed, Value } from "../ui/Values";
import type { TabProps } from "./MappingPage";

const fieldsOf = (record: unknown): Record<string, unknown> => (isObject(record) ? record : {});

export function Preview({ mapping }: TabProps): ReactNode {
  const query = useLive<Schemas["Preview"]>(`mappings/${mapping.key}/preview`, { limit: 8 });
  const progress = query.isFetching && (
    <Badge tone="info">
      <Spinner /> Reading
    </Badge>
  );
  return (
    <Card title="Preview" description="What the first rows would write, with your unsaved changes." actions={progress}>
      <Loaded query={query}>
        {({ rows, notices }) => (
          <>
            <Notices texts={notices} />
            <PreviewTable rows={rows} />
          </>
        )}
      </Loaded>
    </Card>
  );
}

interface ChangedRowsProps {
  mapping: string;
  edit?: Edit;
  connection?: string | null;
}

/** Examples for a dry run, which keeps no journal. They are read when they are unfolded. */
export function ChangedRows({ mapping, edit, connection }: ChangedRowsProps): ReactNode {
  const [api, [isOpen, setOpen]] = [ofConnection(usePackage().root, connection), useState(false)];
  const query = useQuery({
    queryKey: ["changed rows", api, mapping, edit],
    queryFn: () => post<Schemas["Preview"]>(`${api}/mappings/${mapping}/preview`, { edit, limit: 500 }),
    enabled: isOpen,
    gcTime: 0,
  });
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>Changes among the first 500 rows of {mapping}</summary>
      {isOpen && (
        <Loaded query={query}>
          {({ rows }) => <PreviewTable rows={rows.filter(({ outcome }) => !["unchanged", "skip"].includes(outcome))} />}
        </Loaded>
      )}
    </details>
  );
}

function PreviewTable({ rows }: { rows: Schemas["PreviewRow"][] }): ReactNode {
  if (rows.length === 0) return <Empty icon={Rows3} title="No rows to show" />;
  const names = [...new Set(rows.flatMap((row) => Object.keys(fieldsOf(row.record ?? row.before))))];
  return (
    <Table label="Previewed rows" head={["Key", "Outcome", ...names]}>
      {rows.map((row, position) => (
        <PreviewRow key={position} row={row} names={names} />
      ))}
    </Table>
  );
}

function PreviewRow({ row, names }: { row: Schemas["PreviewRow"]; names: string[] }): ReactNode {
  const [before, after] = [fieldsOf(row.before), fieldsOf(row.record)];
  const rejection = row.items.find(({ kind }) => kind === "rejected");
  return (
    <tr>
      <td>
        <Value value={row.key} />
      </td>
      <td>
        <OutcomeBadge outcome={row.outcome} />
      </td>
      {rejection ? (
        <td colSpan={Math.max(1, names.length)} className="wraps red">
          <Message text={`${rejection.cause}. ${rejection.detail}`} />
        </td>
      ) : (
        names.map((name) => (
          <td key={name}>
            {row.outcome === "update" && toJson(before[name]) !== toJson(after[name]) ? (
              <Changed before={before[name]} after={after[name]} />
            ) : (
              <Value value={after[name]} />
            )}{" "}
            {row.items.some(({ field }) => field === name) && <Badge tone="amber">conflict</Badge>}
          </td>
        ))
      )}
    </tr>
  );
}
