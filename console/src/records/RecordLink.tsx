import type { ReactNode } from "react";
import { Link } from "wouter";

interface Props {
  entity?: string | null;
  id?: string | null;
  children: ReactNode;
}

// The router decodes some escapes and not others, so an id's are spelled with a sign that it leaves alone.
const encodeId = (id: string): string => encodeURIComponent(id).replaceAll("%", "$");

export const escapedId = (encoded: string): string => encoded.replaceAll("$", "%");

export function RecordLink({ entity, id, children }: Props): ReactNode {
  return entity && id ? <Link href={`/records/${entity}/${encodeId(id)}`}>{children}</Link> : children;
}
