import type { UseQueryResult } from "@tanstack/react-query";
import { CircleAlert, Info } from "lucide-react";
import type { LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { ApiError } from "../api/client";
import type { Schemas } from "../api/types";
import { capitalised } from "./format";

export function Loading({ lines = 3 }: { lines?: number }): ReactNode {
  return (
    <div className="skeleton" role="status" aria-label="Loading">
      {Array.from({ length: lines }, (_, line) => (
        <span key={line} />
      ))}
    </div>
  );
}

export function Empty(props: { icon: LucideIcon; title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <props.icon size={28} aria-hidden />
      <strong>{props.title}</strong>
      <p>{props.children}</p>
    </div>
  );
}

/** Inlet's messages put names between backticks. */
export function Message({ text }: { text: string }): ReactNode {
  return text.split("`").map((part, position) => (position % 2 === 1 ? <code key={position}>{part}</code> : part));
}

export function Notice({
  tone = "info",
  children,
}: {
  tone?: "info" | "amber" | "red";
  children: ReactNode;
}): ReactNode {
  const Icon = tone === "info" ? Info : CircleAlert;
  return (
    <div className={`notice ${tone}`} role={tone === "red" ? "alert" : undefined}>
      <Icon size={16} aria-hidden />
      <div>{children}</div>
    </div>
  );
}

export function Notices({ texts }: { texts: string[] }): ReactNode {
  return texts.map((text) => (
    <Notice key={text}>
      <Message text={text} />
    </Notice>
  ));
}

function Mistakes({ mistakes }: { mistakes: Schemas["Mistake"][] }): ReactNode {
  return (
    <ul className="mistakes">
      {mistakes.slice(0, 5).map(({ message, help }, position) => (
        <li key={position}>
          <Message text={`${capitalised(message)}. ${help ?? ""}`} />
        </li>
      ))}
      {mistakes.length > 5 && <li>And {mistakes.length - 5} more.</li>}
    </ul>
  );
}

export function Failure({
  error,
  children,
}: {
  error: Error | string | null | undefined;
  children?: ReactNode;
}): ReactNode {
  if (!error) return null;
  const mistakes = error instanceof ApiError ? error.mistakes : [];
  const message = capitalised(typeof error === "string" ? error : error.message);
  return (
    <Notice tone="red">
      {mistakes.length > 0 ? <Mistakes mistakes={mistakes} /> : <Message text={message} />} {children}
    </Notice>
  );
}

/** Shows a query's data, or that it is on its way, or why it isn't. */
export function Loaded<T>({
  query,
  children,
}: {
  query: UseQueryResult<T>;
  children: (data: T) => ReactNode;
}): ReactNode {
  if (query.data !== undefined) return children(query.data);
  if (query.error === null) return <Loading />;
  if (query.error instanceof ApiError && query.error.status === 422) {
    return <p className="padded muted">This shows again once the mistakes below are corrected.</p>;
  }
  return (
    <Failure error={query.error}>
      <button className="link" onClick={() => void query.refetch()}>
        Try again
      </button>
    </Failure>
  );
}
