import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { X } from "lucide-react";
import { useId, useState } from "react";
import type { ReactNode } from "react";
import { get } from "../api/client";
import type { Connection, Page } from "../api/types";
import { usePackage } from "../package/context";
import { useSettled } from "../ui/settled";

/** Limits every page to one connection. */
export function ConnectionFilter(): ReactNode {
  const [{ root, connection, setConnection }, id] = [usePackage(), useId()];
  const [typed, setTyped] = useState<string>();
  const search = useSettled(typed, 200);
  const find = (search?: string): Promise<Page<Connection>> =>
    get(`${root}/connections`, { search, limit: 20, all: "true" });
  const found = useQuery({
    queryKey: ["connection keys", root, search],
    queryFn: () => find(search),
    enabled: search !== undefined,
    placeholderData: keepPreviousData,
  });
  const keys = [...new Set(found.data?.data.flatMap(({ key }) => key ?? []))];
  const choose = (key: string): void => (setConnection(key), setTyped(undefined));
  if (connection) {
    return (
      <button
        className="filter"
        aria-label={`Show all connections, and not only ${connection}`}
        onClick={() => setConnection(undefined)}
      >
        Only {connection} <X size={14} aria-hidden />
      </button>
    );
  }
  return (
    <form
      onSubmit={async (event) => {
        event.preventDefault();
        const keys = (await find(typed)).data.flatMap(({ key }) => key ?? []);
        const key = keys.find((it) => it.toLowerCase() === typed?.toLowerCase()) ?? keys[0];
        if (key) choose(key);
      }}
    >
      <input
        className="filter"
        aria-label="Show one connection"
        placeholder="All connections"
        list={id}
        value={typed ?? ""}
        onFocus={() => setTyped(typed ?? "")}
        // A pick from the list is no keystroke.
        onChange={({ target: { value }, nativeEvent }) =>
          keys.includes(value) && (nativeEvent as InputEvent).inputType !== "insertText"
            ? choose(value)
            : setTyped(value)
        }
      />
      <datalist id={id}>
        {keys.map((key) => (
          <option key={key} value={key} />
        ))}
      </datalist>
    </form>
  );
}
