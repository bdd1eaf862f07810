import { useState } from "react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { isActive, usePaged, useQueue, useRun } from "../api/queries";
import type { Item, ItemGroup, Take } from "../api/types";
import { RecordLink } from "../records/RecordLink";
import { Badge, Spinner } from "../ui/Badges";
import { Card, Dialog, Pager } from "../ui/Layout";
import { Failure, Loaded, Message } from "../ui/States";
import { Time, Value } from "../ui/Values";
import { capitalised, number, plural } from "../ui/format";
import { HeldRecords } from "./HeldRecords";
import { wording } from "./groups";

type ListedItem = Item & { decided?: Take | null };

export function GroupDetails({ group, isCounting }: { group: ItemGroup; isCounting: boolean }): ReactNode {
  const paged = usePaged<ListedItem>("items", { mapping: group.mapping, group: group.id }, 20);
  const [queue, words] = [useQueue(), wording(group)];
  const applying = useRun(queue.data?.runs[0]).data;
  // The group as it was at the click: a run that ends while the dialog is open must not change what is confirmed.
  const [confirming, setConfirming] = useState<{ take: Take; shown: ItemGroup }>();
  const decide = (id: string, place: string | undefined, take: Take): void =>
    queue.mutate(
      { path: "decisions", body: { take, items: [{ id, place }] } },
      { onSettled: () => setConfirming(undefined) },
    );

  const choices = (suffix: string, decided: Take | null | undefined, onChoice: (take: Take) => void): ReactNode => (
    <>
      {decided && (
        <Badge tone="info">
          {applying && isActive(applying) && <Spinner />} Decided: {words[decided]?.toLowerCase()}
        </Badge>
      )}
      {(["local", "source"] as const).map(
        (take) =>
          words[take] &&
          take !== decided && (
            <button
              key={take}
              disabled={queue.isPending || (isCounting && suffix !== "")}
              onClick={() => onChoice(take)}
            >
              {words[take] + suffix}
            </button>
          ),
      )}
    </>
  );
  const hasGroupChoice = group.kind === "heldDeletes" || group.count > 1;
  const all = ({ kind, count }: ItemGroup): string => `${kind === "conflict" ? " for" : ""} all ${number(count)}`;

  return (
    <Card
      title={<Message text={capitalised(group.cause)} />}
      description={
        <>
          {words.explanation} <Link href={`/mappings/${group.mapping}`}>Open the mapping</Link>
        </>
      }
    >
      {hasGroupChoice && (
        <div className="toolbar">
          <strong>{plural(group.count, words.unit)}</strong>
          <span className="row end">
            {choices(all(group), group.decided, (take) => setConfirming({ take, shown: group }))}
          </span>
        </div>
      )}
      <Failure error={queue.error ?? applying?.error} />
      <Loaded query={paged.query}>
        {({ data }) =>
          group.kind === "heldDeletes" ? (
            <HeldRecords items={data} />
          ) : (
            <ul className="items">
              {data.map((item) => (
                <ItemRow key={item.id} item={item}>
                  {choices("", item.decided, (take) => decide(item.id, item.place, take))}
                </ItemRow>
              ))}
            </ul>
          )
        }
      </Loaded>
      <Pager paged={paged} />
      {confirming && (
        <Dialog
          title={`${words[confirming.take]}${all(confirming.shown)}?`}
          onClose={() => setConfirming(undefined)}
          footer={
            <button
              className={confirming.take === "source" ? "danger" : "primary"}
              disabled={queue.isPending}
              onClick={() => decide(confirming.shown.id, confirming.shown.examples[0]?.place, confirming.take)}
            >
              {words[confirming.take]}
            </button>
          }
        >
          <p>
            This decides {plural(confirming.shown.count, words.unit)} of <strong>{group.mapping}</strong>. A run applies
            the decision
            {confirming.take === "source" ? ", and can be undone." : "."}
          </p>
        </Dialog>
      )}
    </Card>
  );
}

function ItemRow({ item, children }: { item: Item; children: ReactNode }): ReactNode {
  return (
    <li>
      <div className="row">
        <strong>
          <RecordLink entity={item.entity} id={item.record}>
            <Value value={item.key || "No key"} />
          </RecordLink>
        </strong>
        {item.field && <code>{item.field}</code>}
        {item.file && <span className="muted">{`${item.file}, line ${item.line}`}</span>}
        <span className="muted">
          <Time instant={item.since} />
        </span>
        <span className="row end">{children}</span>
      </div>
      {item.kind === "conflict" ? (
        <dl className="sides">
          <div>
            <dt>Here</dt>
            <dd>
              <Value whole value={item.local} />
            </dd>
          </div>
          <div>
            <dt>At the source</dt>
            <dd>{item.deletes ? <span className="nothing">deleted</span> : <Value whole value={item.source} />}</dd>
          </div>
        </dl>
      ) : (
        <p className="value whole">{item.detail}</p>
      )}
      {item.row != null && (
        <details>
          <summary>The row as the source sent it</summary>
          <Value whole value={item.row} />
        </details>
      )}
    </li>
  );
}
