import { useMutation } from "@tanstack/react-query";
import { Download } from "lucide-react";
import { useState } from "react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { get, ofConnection } from "../api/client";
import { isActive, usePaged, useQueue, useRun } from "../api/queries";
import type { Item, ItemGroup, Take } from "../api/types";
import { usePackage } from "../package/context";
import { Badge, Spinner } from "../ui/Badges";
import { Card, Dialog } from "../ui/Layout";
import { Pager } from "../ui/Paging";
import { Failure, Loaded, Message, Notice } from "../ui/States";
import { capitalised, number, plural } from "../ui/format";
import { HeldRecords } from "./HeldRecords";
import { ItemRow } from "./ItemRow";
import { useRecordsOf, wording } from "./groups";

type ListedItem = Item & { decided?: Take | null };

export function GroupDetails({ group, isCounting }: { group: ItemGroup; isCounting: boolean }): ReactNode {
  const [queue, words] = [useQueue(), wording(group)];
  const applying = useRun(queue.data?.runs[0]).data;
  const paged = usePaged<ListedItem>(
    "items",
    { mapping: group.mapping, group: group.id, connection: usePackage().connection ? undefined : group.connection },
    20,
    applying?.endedAt,
  );
  const [api, records] = [
    ofConnection(usePackage().root, group.connection),
    useRecordsOf(paged.query.data?.data ?? []).data,
  ];
  const download = useMutation({
    async mutationFn() {
      const href = URL.createObjectURL(
        await get<Blob>(`${api}/rejected-rows`, { mapping: group.mapping, group: group.causeId }),
      );
      Object.assign(document.createElement("a"), { href, download: `${group.mapping}-rejected.csv` }).click();
      URL.revokeObjectURL(href);
    },
  });
  // The group as it was at the click: a run that ends while the dialog is open must not change what is confirmed.
  const [confirming, setConfirming] = useState<{ take: Take; shown: ItemGroup }>();
  const [last, setLast] = useState<Item>();
  const decide = (id: string, place: string | undefined, take: Take): void =>
    queue.mutate(
      { path: "decisions", body: { take, items: [{ id, place }] } },
      { onSettled: () => setConfirming(undefined) },
    );
  const isVoid =
    applying &&
    !isActive(applying) &&
    !paged.query.isFetching &&
    paged.query.data?.data.some((it) => it.place === last?.place && it.field === last.field);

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
      actions={
        group.kind === "rejected" && (
          <button disabled={download.isPending} onClick={() => download.mutate()}>
            <Download size={14} aria-hidden /> Export as CSV
          </button>
        )
      }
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
            {choices(all(group), group.decided, (take) => (setLast(undefined), setConfirming({ take, shown: group })))}
          </span>
        </div>
      )}
      <Failure error={queue.error ?? applying?.error ?? download.error} />
      {isVoid && (
        <Notice tone="amber">{last?.key} had changed again, so your decision wasn't applied. Decide once more.</Notice>
      )}
      <Loaded query={paged.query}>
        {({ data }) =>
          group.kind === "heldDeletes" ? (
            <HeldRecords items={data} />
          ) : (
            <ul className="items">
              {data.map((item) => (
                <ItemRow key={item.id} item={item} record={records?.find(({ id }) => String(id) === item.record)}>
                  {choices("", item.decided, (take) => (setLast(item), decide(item.id, item.place, take)))}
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
