import { Database } from "lucide-react";
import { useState } from "react";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { asText } from "../api/json";
import { usePaged } from "../api/queries";
import type { Schemas } from "../api/types";
import { usePackage } from "../package/context";
import { PageHeader, Switch } from "../ui/Layout";
import { PagedTable } from "../ui/Paging";
import { Empty } from "../ui/States";
import { Value } from "../ui/Values";
import { plural } from "../ui/format";
import { useSettled } from "../ui/settled";
import { Explanation } from "./Explanation";
import { LocalEdits } from "./LocalEdits";
import { RecordLink, escapedId } from "./RecordLink";

export function RecordsPage({ entityKey, id }: { entityKey?: string; id?: string }): ReactNode {
  const [{ outline }, [, navigate]] = [usePackage(), useLocation()];
  const entity = outline.entities.find(({ key }) => key === entityKey) ?? outline.entities[0];
  if (!entity) return <Empty icon={Database} title="The package has no entities" />;
  return (
    <>
      <PageHeader title="Records" description="Open a record to see why each field has its value." />
      <nav className="tabs" aria-label="Entities">
        {outline.entities.map(({ key }) => (
          <Link key={key} href={`/records/${key}`} aria-current={key === entity.key ? "page" : undefined}>
            {key}
          </Link>
        ))}
      </nav>
      <Finder key={entity.key} entity={entity} />
      {id && (
        <Explanation entity={entity.key} escapedId={escapedId(id)} onClose={() => navigate(`/records/${entity.key}`)} />
      )}
    </>
  );
}

function Finder({ entity }: { entity: Schemas["EntityOutline"] }): ReactNode {
  const [[search, setSearch], [field, setField], [equals, setEquals], [showsEdits, setShowsEdits]] = [
    useState(""),
    useState(""),
    useState(""),
    useState(false),
  ];
  const [text, where] = [useSettled(search.trim()), useSettled(field && `${field}=${equals.trim()}`)];
  return (
    <div className="card">
      <div className="toolbar">
        {!showsEdits && (
          <>
            <input
              type="search"
              aria-label="Search records"
              placeholder="Text, number or id"
              value={search}
              onChange={(event) => setSearch(event.target.value)}
            />
            <select aria-label="Filter by field" value={field} onChange={(event) => setField(event.target.value)}>
              <option value="">No filter</option>
              {entity.fields.map(({ name }) => (
                <option key={name}>{name}</option>
              ))}
            </select>
            {field && (
              <input
                aria-label="Equals"
                placeholder="is empty"
                value={equals}
                onChange={(event) => setEquals(event.target.value)}
              />
            )}
          </>
        )}
        <span className="end">
          <Switch label="Local edits" isOn={showsEdits} onChange={setShowsEdits} />
        </span>
      </div>
      {showsEdits ? (
        <LocalEdits entity={entity.key} />
      ) : (
        <RecordList key={text + where} entity={entity} search={text || undefined} where={where || undefined} />
      )}
    </div>
  );
}

function RecordList({
  entity,
  ...filter
}: {
  entity: Schemas["EntityOutline"];
  search?: string;
  where?: string;
}): ReactNode {
  const paged = usePaged<Record<string, unknown>>(`entities/${entity.key}/records`, filter);
  const empty =
    (filter.search ?? filter.where) ? (
      <Empty icon={Database} title="No record matches" />
    ) : (
      <Empty icon={Database} title="No records yet">
        An import from the <Link href="/">overview</Link> brings them.
      </Empty>
    );
  return (
    <PagedTable
      label={`Records of ${entity.key}`}
      head={["id", ...entity.fields.map(({ name }) => name)]}
      paged={paged}
      empty={empty}
    >
      {(record) => (
        <tr key={asText(record.id)}>
          <td>
            <IdLink entity={entity.key} id={asText(record.id)} />
          </td>
          {entity.fields.map((field) => (
            <td key={field.name}>
              <Cell value={record[field.name]} refersTo={field.entity} />
            </td>
          ))}
        </tr>
      )}
    </PagedTable>
  );
}

function Cell({ value, refersTo }: { value: unknown; refersTo?: string | null }): ReactNode {
  if (refersTo && typeof value === "string") return <IdLink entity={refersTo} id={value} />;
  return Array.isArray(value) ? plural(value.length, "item") : <Value value={value} />;
}

function IdLink({ entity, id }: { entity: string; id: string }): ReactNode {
  return (
    <RecordLink entity={entity} id={id}>
      <span className="mono" title={id}>
        {id.length > 20 ? `${id.slice(0, 8)}…` : id}
      </span>
    </RecordLink>
  );
}
