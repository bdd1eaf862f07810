import { ArrowUp, Plus, X } from "lucide-react";
import type { ReactNode } from "react";
import { Exact } from "../package/document";
import type { Path, Written } from "../package/document";
import { useDraft } from "../package/draft";
import { Message } from "../ui/States";
import { Adder } from "./Adder";
import { Marks, Text } from "./Fields";
import { withToggled } from "./toggle";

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
    const [upper, lower] = [position - 1, position].map((at) => new Exact(view.data([...path, at])));
    set([...path, position - 1], lower);
    set([...path, position], upper);
  };
  return (
    <List path={path} label={label} hint={hint}>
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
  const names = view.names(path);
  return (
    <List path={path} label={label} hint={hint}>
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

/** Any number of `options`. */
export function Several({ path, label, hint, options }: Omit<ListProps, "noun"> & { options: string[] }): ReactNode {
  const { view, start, set } = useDraft();
  const chosen = view.list(path);
  const toggle = (option: string): void => {
    const next = withToggled(chosen, option);
    const isAsBefore = String(next.toSorted()) === String(start.list(path).toSorted());
    set(path, isAsBefore ? new Exact(start.data(path)) : next.length > 0 ? next : undefined);
  };
  return (
    <List path={path} label={label} hint={hint}>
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

function List({ path, label, hint, children }: Omit<ListProps, "noun"> & { children: ReactNode }): ReactNode {
  return (
    <fieldset className="list wide">
      <legend>{label}</legend>
      {hint && (
        <small>
          <Message text={hint} />
        </small>
      )}
      {children}
      <Marks path={path} label={label} isWhole={false} />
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
