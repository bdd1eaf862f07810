import { CircleCheckBig } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { Badge, Spinner } from "../ui/Badges";
import { PageHeader } from "../ui/Layout";
import { Empty, Failure, Loading, Message } from "../ui/States";
import { capitalised, number, plural } from "../ui/format";
import { GroupDetails } from "./GroupDetails";
import { useGroups, wording } from "./groups";

const SHOWN_CAUSES = 200;

export function ItemsPage({ selected }: { selected?: string }): ReactNode {
  const { groups, isCounting, error } = useGroups();
  const shown = groups?.find((group) => selected?.startsWith(group.causeId)) ?? groups?.[0];
  const total = groups?.reduce((sum, group) => sum + group.count, 0) ?? 0;
  return (
    <>
      <PageHeader
        title="Open items"
        description={
          groups && shown
            ? `${number(total)} waiting, with ${plural(groups.length, "cause")}.`
            : "What a run couldn't settle by itself waits here."
        }
        actions={
          isCounting && (
            <Badge tone="info">
              <Spinner /> Still counting
            </Badge>
          )
        }
      />
      <Failure error={error} />
      {!groups && !error && <Loading />}
      {groups?.length === 0 && !isCounting && (
        <div className="card">
          <Empty icon={CircleCheckBig} title="Nothing waits for you">
            There are no conflicts, held deletes or rejected rows.
          </Empty>
        </div>
      )}
      {shown && (
        <div className="split">
          <nav className="card picker" aria-label="Causes">
            {groups?.slice(0, SHOWN_CAUSES).map((group) => (
              <Link
                key={group.causeId}
                href={`/items/${group.causeId}`}
                aria-current={group === shown ? "true" : undefined}
              >
                <span className="row">
                  <Badge tone={group.kind === "rejected" ? "red" : "amber"}>{wording(group).kind}</Badge>
                  <span className="muted">{[group.mapping, group.connection].filter(Boolean).join(" of ")}</span>
                  <strong className="end">{number(group.count)}</strong>
                </span>
                <span>
                  <Message text={capitalised(group.cause)} />
                </span>
              </Link>
            ))}
            {groups && groups.length > SHOWN_CAUSES && (
              <p className="padded muted">
                And {number(groups.length - SHOWN_CAUSES)} more. Decide these first, or show one connection.
              </p>
            )}
          </nav>
          <GroupDetails key={shown.causeId} group={shown} isCounting={isCounting} />
        </div>
      )}
    </>
  );
}
