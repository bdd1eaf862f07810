import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { get } from "../api/client";
import { LIVE, isActive, useQueue, useRun } from "../api/queries";
import type { Schemas } from "../api/types";
import { wording } from "../items/groups";
import { usePackage } from "../package/context";
import { POLICIES } from "../package/rules";
import { Badge, RunBadge } from "../ui/Badges";
import { Dialog, Table } from "../ui/Layout";
import { Failure, Loaded, Message, Notice, Notices } from "../ui/States";
import { Value } from "../ui/Values";
import { capitalised, effect } from "../ui/format";

export function Explanation(props: { entity: string; escapedId: string; onClose: () => void }): ReactNode {
  const [{ api, outline }, queue] = [usePackage(), useQueue()];
  const own = `entities/${props.entity}/records/${props.escapedId}`;
  const run = useRun(queue.data?.runs[0]).data;
  const query = useQuery({
    queryKey: [LIVE, api, own, run?.endedAt],
    queryFn: () => get<Schemas["Explanation"]>(`${api}/${own}`),
    placeholderData: (earlier) => earlier,
  });
  const isBusy = queue.isPending || (!!run && isActive(run));
  return (
    <Dialog wide title={`${capitalised(props.entity)} ${query.data?.links[0]?.key ?? ""}`} onClose={props.onClose}>
      <Loaded query={query}>
        {({ id, links, fields, items, notices }) => (
          <>
            <p className="muted mono">{id}</p>
            {links.length === 0 && (
              <p className="muted">No mapping is linked to this record, so Inlet never touches it.</p>
            )}
            {links.map(({ mapping, run, created, rowKey }) => {
              const { importer, stream, canFetchOne } = outline.mappings.find(({ key }) => key === mapping) ?? {};
              return (
                <p key={mapping} className="row muted">
                  <span>
                    {created ? "Created" : "Found and linked"} by {mapping} in{" "}
                    <Link href={`/runs/${run}`}>run {run}</Link>.
                  </span>
                  {canFetchOne && rowKey.length > 0 ? (
                    <button
                      className="end"
                      disabled={isBusy}
                      onClick={() =>
                        queue.mutate({
                          path: "runs",
                          connection: run.split(".")[1],
                          body: { importer, stream, key: rowKey },
                        })
                      }
                    >
                      Sync this record
                    </button>
                  ) : (
                    <Link className="end" href={`/mappings/${mapping}/dependencies`}>
                      Set up syncing one record
                    </Link>
                  )}
                </p>
              );
            })}
            {items.map((item) => {
              const words = wording({ kind: item.kind, examples: [item] });
              const decide = (take: string): void =>
                queue.mutate({ path: "decisions", body: { take, items: [{ id: item.id, place: item.place }] } });
              return (
                <Notice key={item.id} tone="amber">
                  <span className="row">
                    <span>
                      <Message text={capitalised(item.cause)} />.
                    </span>
                    {item.kind === "conflict" ? (
                      (["local", "source"] as const).map((take) => (
                        <button key={take} disabled={isBusy} onClick={() => decide(take)}>
                          {words[take]}
                        </button>
                      ))
                    ) : (
                      <Link href={`/items/${item.group}`}>See all of this kind</Link>
                    )}
                  </span>
                </Notice>
              );
            })}
            {run && (
              <p className="row" role="status">
                <RunBadge run={run} /> {!isActive(run) && <Link href={`/runs/${run.run}`}>{effect(run)}</Link>}
              </p>
            )}
            <Failure error={queue.error ?? run?.error} />
            <Notices texts={notices} />
            <Table stacks label="Fields" head={["Field", "Value", "At the source", "Why"]}>
              {fields.map((field) => (
                <tr key={field.field} className="top">
                  <td>{field.field}</td>
                  <td>
                    <Value whole value={field.value} />
                  </td>
                  <td>
                    {field.sourceKnown && field.changedHere ? (
                      <Value whole value={field.source} />
                    ) : (
                      field.owner && (
                        <span className="muted">{field.sourceKnown ? "the same, when last read" : "not known"}</span>
                      )
                    )}
                  </td>
                  <td className="wraps">
                    <Reason field={field} />
                    {field.changedHere && field.owner && (
                      <button
                        disabled={isBusy}
                        aria-label={`Give ${field.field} back to the source`}
                        onClick={() => queue.mutate({ path: `${own}/release`, body: { fields: [field.field] } })}
                      >
                        Give back to the source
                      </button>
                    )}
                  </td>
                </tr>
              ))}
            </Table>
          </>
        )}
      </Loaded>
    </Dialog>
  );
}

/** The rule is that of the version which last wrote the field. */
function Reason({
  field: { owner, rule, ruleVersion, lastWrittenBy, changedHere, policy },
}: {
  field: Schemas["FieldExplanation"];
}): ReactNode {
  if (!owner) return <span className="muted">No mapping writes it, so it belongs to the application.</span>;
  return (
    <>
      {changedHere && <Badge tone="amber">Edited here</Badge>} From{" "}
      {rule && (
        <>
          <code>{rule}</code> in{" "}
        </>
      )}
      <Link href={`/mappings/${owner}`}>{owner}</Link>
      {ruleVersion && ` of version ${ruleVersion}`}
      {lastWrittenBy && (
        <>
          , last written in <Link href={`/runs/${lastWrittenBy}`}>this run</Link>
        </>
      )}
      .<div className="muted">{policy && POLICIES[policy]}</div>
    </>
  );
}
