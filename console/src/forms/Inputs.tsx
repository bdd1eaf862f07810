// Controls for what is asked in a dialog, and isn't in the package yet.

import { useId } from "react";
import type { InputHTMLAttributes, ReactNode } from "react";
import { Labelled } from "./Fields";

interface Props {
  label: string;
  hint?: string;
  value: string;
  onChange: (value: string) => void;
}

export function Input({
  label,
  hint,
  onChange,
  ...rest
}: Props & Omit<InputHTMLAttributes<HTMLInputElement>, "onChange">): ReactNode {
  const id = useId();
  return (
    <Labelled label={label} hint={hint} htmlFor={id}>
      <input
        id={id}
        spellCheck={false}
        autoComplete="off"
        onChange={(event) => onChange(event.target.value)}
        {...rest}
      />
    </Labelled>
  );
}

/** `options` are pairs of a value and its name. */
export function Select({
  label,
  hint,
  value,
  onChange,
  options,
}: Props & { options: (readonly [string, string])[] }): ReactNode {
  const id = useId();
  return (
    <Labelled label={label} hint={hint} htmlFor={id}>
      <select id={id} value={value} onChange={(event) => onChange(event.target.value)}>
        {options.map(([option, name]) => (
          <option key={option} value={option}>
            {name}
          </option>
        ))}
      </select>
    </Labelled>
  );
}

export const plain = (values: string[]): [string, string][] => values.map((value) => [value, value]);
