import { Plus } from "lucide-react";
import { useState } from "react";
import type { ReactNode } from "react";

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
