import { ArrowUp, Plus, X } from "lucide-react";
import { useState } from "react";
import type { ReactNode } from "react";
import { Snippet, isRecord } from "../package/document";
import type { Path, Written } from "../package/document";
import { useDraft } from "../package/draft";
import { Message } from "../ui/States";
import { Text } from "./Fields";

interface ListProps {
  path: Path;
  label: string;
  hint?: string;
  /** What one entry is called. */
  noun: string;
}

interface RowsProps extends ListProps {
  start?: Written;
  /** The order matters, so entries can be moved. */
  ranked?: boolean;
  children: (row: Path) => ReactNode;
}

export function Rows({ path, label, hint, noun, start = {}, ranked, children }: RowsProps): ReactNode {
  const { view, set } = useDraft();
  const count = view.list(path).length;
  const moveUp = (position: number): void => {
    const [upper, lower] = [position - 1, position].map((at) => new Snippet(view.yaml([...path, at])));
    set([...path, position - 1], lower);
    set([...path, position], upper);
  };
  return (
    <List label={label} hint={hint}>
      {Array.from({ length: count }, (_, position) => (
        <div key={position} className="list-row">
          {children([...path, position])}
          {ranked && (
            <button
              className="icon"
              aria-label={`Move ${noun} ${position + 1} up`}
              disabled={position === 0}
              onClick={() => moveUp(position)}
            >
              <ArrowUp size={15} aria-hidden />
            </button>
          )}
          <Remove
            what={`${noun} ${position + 1}`}
            onClick={() => set(count === 1 ? path : [...path, position], undefined)}
          />
        </div>
      ))}
      <button className="quiet" onClick={() => set([...path, count], start)}>
        <Plus size={14} aria-hidden /> Add {noun}
      </button>
    </List>
  );
}

/** Values by name. */
export function Pairs({ path, label, hint, noun }: ListProps): ReactNode {
  const { view, set } = useDraft();
  const pairs = view.get(path);
  const names = isRecord(pairs) ? Object.keys(pairs).filter((name) => pairs[name] !== null) : [];
  return (
    <List label={label} hint={hint}>
      {names.map((name) => (
        <div key={name} className="list-row pair">
          <Text path={[...path, name]} label={name} empty="" />
          <Remove what={name} onClick={() => set(names.length === 1 ? path : [...path, name], undefined)} />
        </div>
      ))}
      <Adder noun={noun} taken={names} onAdd={(name) => set([...path, name], "")} />
    </List>
  );
}

interface AdderProps {
  noun: string;
  taken: string[];
  onAdd: (name: string) => void;
  children?: ReactNode;
}

/** Asks for the name of something new. */
export function Adder({ noun, taken, onAdd, children }: AdderProps): ReactNode {
  const [typed, setTyped] = useState("");
  const name = typed.trim();
  return (
    <form
      className="row"
      onSubmit={(event) => {
        event.preventDefault();
        onAdd(name);
        setTyped("");
      }}
    >
      <input
        aria-label={`Name of a new ${noun}`}
        placeholder="Name"
        value={typed}
        onChange={(event) => setTyped(event.target.value)}
      />
      {children}
      <button disabled={name === "" || taken.includes(name)}>
        <Plus size={14} aria-hidden /> Add {noun}
      </button>
    </form>
  );
}

/** Any number of `options`. */
export function Several({ path, label, hint, options }: Omit<ListProps, "noun"> & { options: string[] }): ReactNode {
  const { view, set } = useDraft();
  const chosen = view.list(path);
  const toggle = (option: string): void => {
    const next = chosen.includes(option) ? chosen.filter((other) => other !== option) : [...chosen, option];
    set(path, next.length > 0 ? next : undefined);
  };
  return (
    <List label={label} hint={hint}>
      <div className="row">
        {options.map((option) => (
          <label key={option} className="check">
            <input type="checkbox" checked={chosen.includes(option)} onChange={() => toggle(option)} /> {option}
          </label>
        ))}
      </div>
    </List>
  );
}

function List({ label, hint, children }: { label: string; hint?: string; children: ReactNode }): ReactNode {
  return (
    <fieldset className="list wide">
      <legend>{label}</legend>
      {hint && (
        <small>
          <Message text={hint} />
        </small>
      )}
      {children}
    </fieldset>
  );
}

export function Remove({ what, onClick }: { what: string; onClick: () => void }): ReactNode {
  return (
    <button className="icon" aria-label={`Remove ${what}`} title="Remove" onClick={onClick}>
      <X size={15} aria-hidden />
    </button>
  );
}
