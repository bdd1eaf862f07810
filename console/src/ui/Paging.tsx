import { ChevronLeft, ChevronRight } from "lucide-react";
import type { ReactNode } from "react";
import type { Paged } from "../api/queries";
import { Table } from "./Layout";
import type { TableProps } from "./Layout";
import { Loaded } from "./States";

export function Pager<T>({ paged: { number, back, forward } }: { paged: Paged<T> }): ReactNode {
  if (!back && !forward) return null;
  return (
    <div className="pager">
      <span className="muted">Page {number}</span>
      <button disabled={!back} onClick={back}>
        <ChevronLeft size={14} aria-hidden /> Previous
      </button>
      <button disabled={!forward} onClick={forward}>
        Next <ChevronRight size={14} aria-hidden />
      </button>
    </div>
  );
}

interface PagedTableProps<T> extends Omit<TableProps, "children"> {
  paged: Paged<T>;
  /** Shown in place of a table without rows. */
  empty: ReactNode;
  /** One row, with its `key`. */
  children: (entry: T, position: number) => ReactNode;
}

export function PagedTable<T>({ paged, empty, children, ...table }: PagedTableProps<T>): ReactNode {
  return (
    <>
      <Loaded query={paged.query}>
        {({ data }) => (data.length === 0 ? empty : <Table {...table}>{data.map(children)}</Table>)}
      </Loaded>
      <Pager paged={paged} />
    </>
  );
}
