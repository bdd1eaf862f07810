import { ArrowRight } from "lucide-react";
import { useEffect, useState } from "react";
import type { ReactNode } from "react";
import { asText, isObject, toJson } from "../api/json";
import { fullTime, relativeTime } from "./format";

const SHOWN_IN_A_LINE = 200;

/** A source's or a record's value, on one line unless it is `whole`. */
export function Value({ value, whole = false }: { value: unknown; whole?: boolean }): ReactNode {
  if (value == null) return <span className="nothing">empty</span>;
  if (value === "") return <span className="nothing">empty text</span>;
  const isNested = Array.isArray(value) || isObject(value);
  if (whole)
    return isNested ? (
      <Code text={toJson(value, 2)} label="Value" />
    ) : (
      <bdi className="value whole">{asText(value)}</bdi>
    );
  const text = asText(value).slice(0, SHOWN_IN_A_LINE);
  return (
    <bdi className={isNested ? "value mono" : "value"} title={text.length > 24 ? text : undefined}>
      {text}
    </bdi>
  );
}

export function Changed({ before, after }: { before: unknown; after: unknown }): ReactNode {
  return (
    <span className="changed">
      <del>
        <Value value={before} />
      </del>
      <ArrowRight size={12} aria-label="becomes" />
      <ins>
        <Value value={after} />
      </ins>
    </span>
  );
}

export function Code({ text, label }: { text: string; label: string }): ReactNode {
  return (
    <pre className="code" tabIndex={0} role="group" aria-label={label}>
      {text}
    </pre>
  );
}

/** One that `isAhead` and has passed is due. */
export function Time({
  instant,
  otherwise = "never",
  isAhead,
}: {
  instant?: string | null;
  otherwise?: string;
  isAhead?: boolean;
}): ReactNode {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 5000);
    return () => clearInterval(timer);
  }, []);
  if (!instant) return <span className="muted">{otherwise}</span>;
  return (
    <time dateTime={instant} title={fullTime(instant)}>
      {isAhead && Date.parse(instant) <= now ? "due now" : relativeTime(instant, now)}
    </time>
  );
}
