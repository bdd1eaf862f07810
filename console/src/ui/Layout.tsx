import { ChevronLeft, X } from "lucide-react";
import { useEffect, useId, useRef, useState } from "react";
import type { ReactNode } from "react";
import { Link } from "wouter";

interface Heading {
  title: ReactNode;
  description?: ReactNode;
  actions?: ReactNode;
}

export function PageHeader(props: Heading & { title: string; beside?: ReactNode; up?: [string, string] }): ReactNode {
  return (
    <header className="page-header">
      <title>{`${props.title} · Inlet`}</title>
      <div>
        {props.up && (
          <Link className="up" href={props.up[1]}>
            <ChevronLeft size={14} aria-hidden />
            {props.up[0]}
          </Link>
        )}
        <div className="row">
          <h1>{props.title}</h1>
          {props.beside}
        </div>
        {props.description && <p className="muted">{props.description}</p>}
      </div>
      <div className="row">{props.actions}</div>
    </header>
  );
}

export function Card({ title, description, actions, children }: Heading & { children: ReactNode }): ReactNode {
  const id = useId();
  return (
    <section className="card" aria-labelledby={id}>
      <header>
        <div>
          <h2 id={id}>{title}</h2>
          {description && <p className="muted">{description}</p>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </header>
      {children}
    </section>
  );
}

export interface TableProps {
  label: string;
  /** A heading that begins with `#` is of a column of numbers, and one that begins with `_` is for screen readers. */
  head: string[];
  /** On a narrow screen, each row becomes a block in which every cell has its heading. */
  stacks?: boolean;
  children: ReactNode;
}

export function Table({ label, head, stacks, children }: TableProps): ReactNode {
  const headings = head.map((name, position) => [
    `--heading-${position + 1}`,
    JSON.stringify(name.replace(/^# |^_ .*/, "")),
  ]);
  return (
    <div
      className={stacks ? "table stacks" : "table"}
      style={stacks ? Object.fromEntries(headings) : undefined}
      tabIndex={0}
      role="group"
      aria-label={label}
    >
      <table>
        <thead>
          <tr>
            {head.map((name, position) => (
              <th key={position} scope="col" className={name.startsWith("# ") ? "count" : undefined}>
                <span className={name.startsWith("_ ") ? "unseen" : undefined}>{name.replace(/^[#_] /, "")}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

interface DialogProps {
  title: string;
  onClose: () => void;
  footer?: ReactNode;
  wide?: boolean;
  /** What is typed into it is kept nowhere else, so closing asks first. */
  hasEdits?: boolean;
  children: ReactNode;
}

export function Dialog({ title, onClose, footer, wide, hasEdits, children }: DialogProps): ReactNode {
  const [dialog, id, [isAsking, setAsking]] = [useRef<HTMLDialogElement>(null), useId(), useState(false)];
  useEffect(() => dialog.current?.showModal(), [dialog]);
  useEffect(() => {
    if (!hasEdits) return;
    const warn = (event: Event): void => event.preventDefault();
    addEventListener("beforeunload", warn);
    return () => removeEventListener("beforeunload", warn);
  }, [hasEdits]);
  const close = (): void => (hasEdits ? setAsking(true) : dialog.current?.close());
  return (
    <dialog
      ref={dialog}
      className={wide ? "wide" : undefined}
      aria-labelledby={id}
      onClose={(event) => event.target === dialog.current && onClose()}
      onKeyDown={(event) => event.key === "Escape" && hasEdits && (event.preventDefault(), close())}
    >
      <h2 id={id}>{title}</h2>
      <div className="stack">{children}</div>
      {footer && (
        <footer>
          {isAsking && hasEdits ? (
            <button className="danger" onClick={() => dialog.current?.close()}>
              Close and lose these edits
            </button>
          ) : (
            <button onClick={close}>Cancel</button>
          )}
          {footer}
        </footer>
      )}
      <button className="icon close" aria-label="Close" onClick={close}>
        <X size={16} aria-hidden />
      </button>
    </dialog>
  );
}

interface SwitchProps {
  label: string;
  isOn: boolean;
  onChange: (isOn: boolean) => void;
}

export function Switch({ label, isOn, onChange }: SwitchProps): ReactNode {
  return (
    <label className="switch">
      <input type="checkbox" role="switch" checked={isOn} onChange={(event) => onChange(event.target.checked)} />
      {label}
    </label>
  );
}
