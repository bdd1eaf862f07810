import type { ReactNode } from "react";
import { asText } from "../api/json";
import type { Item } from "../api/types";
import { RecordLink } from "../records/RecordLink";
import { Message } from "../ui/States";
import { Time, Value } from "../ui/Values";

const SHOWN_FIELDS = 4;

/** `record` is the item's as it is now. */
export function ItemRow({
  item,
  record,
  children,
}: {
  item: Item;
  record?: Record<string, unknown>;
  children: ReactNode;
}): ReactNode {
  const isTelling = ([name, value]: [string, unknown]): boolean =>
    !["id", item.field].includes(name) &&
    typeof value === "string" &&
    !["", item.key].includes(value) &&
    !/^[\da-f-]{32,}$/.test(value);
  const telling = Object.entries(record ?? {})
    .filter(isTelling)
    .slice(0, SHOWN_FIELDS);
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
      {telling.length > 0 && (
        <p className="muted value whole">{telling.map(([, value]) => asText(value).slice(0, 60)).join(" · ")}</p>
      )}
      {item.kind === "conflict" ? (
        <dl className="sides">
          <div>
            <dt>Here</dt>
            <dd>
              <Value whole value={record && item.field && item.field in record ? record[item.field] : item.local} />
            </dd>
          </div>
          <div>
            <dt>At the source</dt>
            <dd>{item.deletes ? <span className="nothing">deleted</span> : <Value whole value={item.source} />}</dd>
          </div>
        </dl>
      ) : (
        <p className="value whole">
          <Message text={item.detail} />
        </p>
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
