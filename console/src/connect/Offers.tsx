import { useQuery } from "@tanstack/react-query";
import { Search } from "lucide-react";
import { useState } from "react";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { post } from "../api/client";
import type { Schemas } from "../api/types";
import { Input, Select } from "../forms/Inputs";
import { useBound } from "../forms/bound";
import { connectorPath, useDefaults, usePackage } from "../package/context";
import { useDraft } from "../package/draft";
import { EXTERNAL, PROTOCOLS, UPLOADS, describeSetting } from "../package/settings";
import { Card, Table } from "../ui/Layout";
import { Failure, Loading, Notices } from "../ui/States";
import { capitalised, every, plural } from "../ui/format";
import type { AddedConnector } from "./NewConnector";
import { Upload } from "./Upload";

type Offer = Schemas["Offer"];

const CHARSETS = Object.entries({
  "": "UTF-8",
  "windows-1252": "Western European",
  "windows-1250": "Central European",
  "windows-1251": "Cyrillic",
  "windows-1254": "Turkish",
  shift_jis: "Japanese",
  gbk: "Chinese",
  "utf-16le": "UTF-16",
});

const INTERVALS = [15, 60, 1440].map((minutes) => [String(minutes), capitalised(every(minutes))] as const);

/** Shows what a connector's source has, and adds the chosen streams to the draft. */
export function Offers({
  added: { key, path, catalog, description, refusal },
  onReconnect,
}: {
  added: AddedConnector;
  onReconnect?: () => void;
}): ReactNode {
  const [{ api }, { view, edit }, defaults, own] = [usePackage(), useDraft(), useDefaults(), connectorPath(key)];
  const kind = view.text([...own, "api"]) ?? defaults.api;
  const [isHttp, isExternal] = [kind in PROTOCOLS, kind in EXTERNAL];
  const [value, bind] = useBound({ path });
  const [asked, ask] = useState<object | undefined>(
    !refusal && (catalog || path || description || !isHttp) ? { path, catalog } : undefined,
  );
  const query = useQuery({
    queryKey: ["offers", api, key, asked],
    queryFn: () => post<Schemas["Offers"]>(`${api}/connectors/${key}/offers`, { ...asked, description, edit }),
    enabled: asked !== undefined,
    gcTime: 0,
    retry: false,
  });
  const look = (): void => {
    ask({
      path: value("path"),
      charset: value("charset") || undefined,
      records: value("records")
        .split(",")
        .map((it) => it.trim())
        .filter(Boolean),
    });
    if (asked) void query.refetch();
  };
  return (
    <>
      {!catalog && (
        <Card
          title="Where to look"
          description={EXTERNAL[kind] ?? describeSetting(view.get([...own, "baseUrl"]))}
          actions={onReconnect && <button onClick={onReconnect}>Change credentials</button>}
        >
          {view.text([...own, "baseUrl"]) === UPLOADS && <Upload connector={key} onUploaded={look} />}
          <form className="padded list-row" onSubmit={(event) => (event.preventDefault(), look())}>
            {isHttp && !description && <Input label="Path" placeholder="/orders" {...bind("path")} />}
            <Input
              label={isHttp ? "Only these lists" : isExternal ? "Only these streams" : "Only these tables or sheets"}
              placeholder="All"
              {...bind("records")}
            />
            {kind !== "sql" && !isExternal && !description && (
              <Select label="Encoding" options={CHARSETS} {...bind("charset")} />
            )}
            <button className="beside-field" disabled={query.isFetching}>
              <Search size={14} aria-hidden /> Look
            </button>
          </form>
        </Card>
      )}
      {!asked && <Failure error={refusal} />}
      {query.isFetching ? (
        <Loading lines={5} />
      ) : query.error ? (
        <Failure error={query.error}>
          <Link href="/mappings">Or add a mapping by hand.</Link>
        </Failure>
      ) : (
        query.data && <StreamPicker connector={key} found={query.data} />
      )}
    </>
  );
}

function StreamPicker({
  connector,
  found: { offers, warnings },
}: {
  connector: string;
  found: Schemas["Offers"];
}): ReactNode {
  const [{ view, apply, set }, [, navigate], sync] = [useDraft(), useLocation(), [...connectorPath(connector), "sync"]];
  const [into, setInto] = useState<Record<string, string>>(Object.fromEntries(offers.map(({ key }) => [key, "new"])));
  const [minutes, setMinutes] = useState("");
  const neededBy = ({ key }: Offer): string[] =>
    offers.filter((other) => other.needs.includes(key) && into[other.key] === "new").map((other) => other.key);
  const choose = (offer: Offer, choice: string): void => {
    const all = { ...into, [offer.key]: choice };
    const need = ({ needs }: Offer): void =>
      offers
        .filter(({ key }) => needs.includes(key) && all[key] !== "new")
        .forEach((other) => ((all[other.key] = "new"), need(other)));
    if (choice === "new") need(offer);
    setInto(all);
  };
  const chosen = offers.filter(({ key }) => into[key] !== "no");
  const add = (): void => {
    const mapped = chosen.filter(({ key }) => into[key] === "new");
    apply([...chosen.flatMap(({ reading }) => reading), ...mapped.flatMap(({ writing }) => writing)]);
    if (minutes) set(sync, { everyMinutes: minutes });
    navigate(mapped.length === chosen.length ? `/mappings/${mapped[0]?.key}` : "/mappings");
  };
  return (
    <Card title="What was found">
      <Notices texts={warnings} />
      <Table stacks label="Streams" head={["Stream", "Import", "Fields"]}>
        {offers.map((offer) => (
          <tr key={offer.key}>
            <td>
              <strong>{offer.key}</strong> {offer.within && <div className="muted">of each in {offer.within}</div>}
            </td>
            <td>
              <select
                aria-label={`Import ${offer.key}`}
                value={into[offer.key]}
                disabled={neededBy(offer).length > 0}
                onChange={(event) => choose(offer, event.target.value)}
              >
                <option value="new">{offer.entity ? `Into a new entity, ${offer.entity}` : "Into its parent"}</option>
                <option value="own">Into a table that I choose next</option>
                <option value="no">Not at all</option>
              </select>
              {neededBy(offer).length > 0 && <div className="muted">Needed by {neededBy(offer).join(", ")}</div>}
            </td>
            <td className="wraps muted">
              {offer.fields.slice(0, 12).join(", ")}
              {offer.fields.length > 12 && ` and ${offer.fields.length - 12} more`}
            </td>
          </tr>
        ))}
      </Table>
      <div className="pager list-row">
        {!view.has(sync) && (
          <Select
            label="After the first import, sync"
            options={[["", "On request"], ...INTERVALS]}
            value={minutes}
            onChange={setMinutes}
          />
        )}
        <button className="primary beside-field" disabled={chosen.length === 0} onClick={add}>
          Add {plural(chosen.length, "stream")} and preview
        </button>
      </div>
    </Card>
  );
}
