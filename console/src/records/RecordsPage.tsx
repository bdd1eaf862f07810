import { Database } from "lucide-react";
import { useState } from "react";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { asText } from "../api/json";
import { usePaged } from "../api/queries";
import type { Schemas } from "../api/types";
import { usePackage } from "../package/context";
import { PageHeader, Pager, Table } from "../ui/Layout";
import { Empty, Loaded } from "../ui/States";
import { Value } from "../ui/Values";
import { plural } from "../ui/format";
import { Explanation } from "./Explanation";
import { RecordLink, encodeId, escapedId } from "./RecordLink";

export function RecordsPage({ entityKey, id }: { entityKey?: string; id?: string }): ReactNode {
  const [{ outline }, [, navigate]] = [usePackage(), useLocation()];
  const [wanted, setWanted] = useState("");
  const entity = outline.entities.find(({ key }) => key === entityKey) ?? outline.entities[0];
  if (!entity) return <Empty icon={Database} title="The package has no entities" />;
  const finder = (
    <form
      className="row"
      onSubmit={(event) => {
        event.preventDefault();
        navigate(`/records/${entity.key}/${encodeId(wanted.trim())}`);
      }}
    >
      <input
        aria-label="Record id"
        placeholder="Record id"
        required
        onChange={(event) => setWanted(event.target.value)}
      />
      <button>Open</button>
    </form>
  );
  return (
    <>
      <PageHeader title="Records" description="Open a record to see why each field has its value." actions={finder} />
      <nav className="tabs" aria-label="Entities">
        {outline.entities.map(({ key }) => (
          <Link key={key} href={`/records/${key}`} aria-current={key === entity.key ? "page" : undefined}>
            {key}
          </Link>
        ))}
      </nav>
      <RecordList key={entity.key} entity={entity} />
      {id && (
        <Explanation entity={entity.key} escapedId={escapedId(id)} onClose={() => navigate(`/records/${entity.key}`)} />
      )}
    </>
  );
}

function RecordList({ entity }: { entity: Schemas["EntityOutline"] }): ReactNode {
  const paged = usePaged<Record<string, unknown>>(`entities/${entity.key}/records`);
  return (
    <div className="card">
      <Loaded query={paged.query}>
        {({ data }) =>
          data.length === 0 ? (
            <Empty icon={Database} title="No records yet">
              An import from the <Link href="/">overview</Link> brings them.
            </Empty>
          ) : (
            <Table label={`Records of ${entity.key}`} head={["id", ...entity.fields.map(({ name }) => name)]}>
              {data.map((record) => (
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
              ))}
            </Table>
          )
        }
      </Loaded>
      <Pager paged={paged} />
    </div>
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
