// Fields that each edit one place of the package. An empty one leaves its key out.

import { yaml } from "@codemirror/lang-yaml";
import { useId } from "react";
import type { ReactNode } from "react";
import { Snippet, isSame } from "../package/document";
import type { Path, Written } from "../package/document";
import { useDraft, useVariants } from "../package/draft";
import { useMistakesAt } from "../package/places";
import { describeSetting, isHidden } from "../package/settings";
import { Switch } from "../ui/Layout";
import { Message } from "../ui/States";
import { capitalised } from "../ui/format";
import { CodeEditor } from "./CodeEditor";

export interface FieldProps {
  path: Path;
  label: string;
  hint?: string;
  /** What holds while it is empty, or an example. */
  placeholder?: string;
}

interface LabelledProps {
  /** Whose mistakes it shows. */
  path?: Path;
  label: string;
  hint?: string;
  /** The control's id. An editor has a label of its own. */
  htmlFor?: string;
  wide?: boolean;
  children: ReactNode;
}

export function Labelled({ path, label, hint, htmlFor, wide, children }: LabelledProps): ReactNode {
  return (
    <div className={wide ? "field wide" : "field"}>
      {htmlFor ? <label htmlFor={htmlFor}>{label}</label> : <span>{label}</span>}
      {children}
      <Marks path={path} label={label} />
      {hint && (
        <small>
          <Message text={hint} />
        </small>
      )}
    </div>
  );
}

/** With `isWhole`, also the mistakes in what lies below `path`. */
export function Marks({ path, label, isWhole }: { path?: Path; label: string; isWhole?: boolean }): ReactNode {
  return useMistakesAt(path, label, isWhole).map((text) => (
    <small key={text} className="red mark">
      <Message text={capitalised(text)} />
    </small>
  ));
}

export function Fields({ children }: { children: ReactNode }): ReactNode {
  return <div className="fields">{children}</div>;
}

interface TextProps extends FieldProps {
  suggestions?: string[];
  /** What an empty field writes, where leaving the key out would mean something else. */
  empty?: Written;
}

export function Text({ path, label, hint, placeholder, suggestions, empty }: TextProps): ReactNode {
  const [{ view, set }, id] = [useDraft(), useId()];
  const value = view.get(path) ?? "";
  const isFixed = typeof value !== "string" || isHidden(value);
  const isWrong = useMistakesAt(path, label).length > 0;
  return (
    <Labelled path={path} label={label} hint={hint} htmlFor={id}>
      <input
        id={id}
        value={isFixed ? describeSetting(value) : value}
        readOnly={isFixed}
        aria-invalid={isWrong}
        placeholder={placeholder}
        spellCheck={false}
        autoComplete="off"
        list={suggestions && `${id}-list`}
        onChange={(event) => set(path, event.target.value || empty)}
      />
      {suggestions && (
        <datalist id={`${id}-list`}>
          {suggestions.map((suggestion) => (
            <option key={suggestion} value={suggestion} />
          ))}
        </datalist>
      )}
    </Labelled>
  );
}

interface ChoiceProps extends FieldProps {
  /** Values, or their names by value. Without a `placeholder`, the first is the default. */
  options: string[] | Record<string, string>;
  /** In place of writing the value at `path`. */
  onChoose?: (value: string | undefined) => void;
  fallback?: string;
}

export function Choice({ path, label, hint, placeholder, options, onChoose, fallback }: ChoiceProps): ReactNode {
  const [{ view, start, set }, id] = [useDraft(), useId()];
  const named = Array.isArray(options) ? options.map((option) => [option, option] as const) : Object.entries(options);
  const implied = fallback ?? (placeholder === undefined ? named[0]?.[0] : undefined);
  const value = view.text(path) ?? implied ?? "";
  // A required key is written even if it has the first value.
  const isLeftOut = (chosen?: string): boolean =>
    chosen === implied && !start.has(path) && (fallback !== undefined || start.has(path.slice(0, -1)));
  const choose = onChoose ?? ((chosen) => set(path, isLeftOut(chosen) ? undefined : chosen));
  return (
    <Labelled path={path} label={label} hint={hint} htmlFor={id}>
      <select id={id} value={value} onChange={(event) => choose(event.target.value || undefined)}>
        {placeholder !== undefined && <option value="">{placeholder}</option>}
        {value !== "" && !named.some(([option]) => option === value) && <option>{value}</option>}
        {named.map(([option, name]) => (
          <option key={option} value={option}>
            {name}
          </option>
        ))}
      </select>
    </Labelled>
  );
}

/** `fallback` applies while the key is left out. */
export function Flag({ path, label, fallback }: FieldProps & { fallback: boolean }): ReactNode {
  const { view, start, set } = useDraft();
  return (
    <div className="field wide">
      <Switch
        label={label}
        isOn={(view.text(path) ?? String(fallback)).toLowerCase() !== "false"}
        onChange={(isOn) => set(path, isOn === fallback && !start.has(path) ? undefined : String(isOn))}
      />
    </div>
  );
}

/** A part that the package may have or leave out. */
export function Optional({
  path,
  label,
  start = {},
  children,
}: FieldProps & { start?: Written; children: ReactNode }): ReactNode {
  const { view, set } = useDraft();
  const [isOn, switchTo] = [view.has(path), useVariants(path, (it) => String(it.has(path)))];
  return (
    <div className="optional wide">
      <Switch
        label={label}
        isOn={isOn}
        onChange={(on) => switchTo(String(on), () => set(path, on ? start : undefined))}
      />
      <Marks path={path} label={label} isWhole={false} />
      {isOn && <Fields>{children}</Fields>}
    </div>
  );
}

const YAML = [yaml()];

/** A value of any shape, typed as YAML or JSON. */
export function Structure({ path, label, hint, placeholder }: FieldProps): ReactNode {
  const { view, edit, set } = useDraft();
  const typed = edit?.operations?.findLast((operation) => isSame(operation.path, path))?.yaml;
  return (
    <Labelled wide path={path} label={label} hint={hint}>
      <CodeEditor
        label={label}
        value={typed ?? view.yaml(path)}
        onChange={(text) => set(path, text.trim() === "" ? undefined : new Snippet(text))}
        extensions={YAML}
        placeholder={placeholder}
      />
    </Labelled>
  );
}
