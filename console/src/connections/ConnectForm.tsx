import { useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { useEffect, useEffectEvent } from "react";
import type { ReactNode } from "react";
import { get, put } from "../api/client";
import { LIVE } from "../api/queries";
import type { Connection, Connector, Schemas } from "../api/types";
import { Input } from "../forms/Inputs";
import { useBound } from "../forms/bound";
import { usePackage } from "../package/context";
import { inWords } from "../package/places";
import { Spinner } from "../ui/Badges";
import { Failure, Notice } from "../ui/States";
import { Time } from "../ui/Values";
import { capitalised } from "../ui/format";

export const connectionPath = (connector: string, key?: string | null): string =>
  `connections/${connector}/${encodeURIComponent(key || "~")}`;

interface Props {
  connector: Connector;
  /** What is left empty stays as this one has it. */
  existing?: Connection;
  onConnected: (key?: string) => void;
}

export function ConnectForm({ connector, existing, onConnected }: Props): ReactNode {
  const [{ root }, queries] = [usePackage(), useQueryClient()];
  const [value, bind] = useBound({ ...existing?.inputs, key: existing?.key ?? "" });
  const path = `${root}/${connectionPath(connector.key, value("key"))}`;
  const finish = (): void => (
    void queries.invalidateQueries({ queryKey: [LIVE] }),
    onConnected(value("key") || undefined)
  );
  const connect = useMutation({
    mutationFn() {
      const inputs = connector.inputs.map(({ name }) => [name, value(name)]).filter(([, text]) => text !== "");
      return put<Schemas["Connected"]>(path, { inputs: Object.fromEntries(inputs) });
    },
    onSuccess: ({ link }) => (link ? queries.invalidateQueries({ queryKey: [LIVE] }) : finish()),
  });
  if (connect.data?.link)
    return <Login connected={connect.data} path={path} onLoggedIn={finish} onExpired={connect.reset} />;
  const isKept = (name: string): boolean => existing?.state !== "disconnected" && !!existing?.secrets.includes(name);
  return (
    <form className="stack" onSubmit={(event) => (event.preventDefault(), connect.mutate())}>
      {connector.hasConnections && (
        <Input
          label="Key"
          required
          readOnly={!!existing}
          hint="The name by which your application knows this customer."
          {...bind("key")}
        />
      )}
      {connector.inputs.map(({ name, type, default: fallback }) => (
        <Input
          key={name}
          label={name === name.toUpperCase() ? name : capitalised(inWords(name))}
          type={type === "secret" ? "password" : "text"}
          autoComplete={type === "secret" ? "new-password" : "off"}
          required={fallback == null && !isKept(name)}
          placeholder={isKept(name) ? "As it is" : (fallback ?? undefined)}
          {...bind(name)}
        />
      ))}
      <Failure error={connect.error} />
      <div>
        <button className="primary" disabled={connect.isPending}>
          {connector.hasLogin ? "Get a login link" : "Connect"}
        </button>
      </div>
    </form>
  );
}

interface LoginProps {
  connected: Schemas["Connected"];
  path: string;
  onLoggedIn: () => void;
  onExpired: () => void;
}

function Login({ connected: { link, expiresAt, redirectUri }, path, onLoggedIn, onExpired }: LoginProps): ReactNode {
  const { data } = useQuery({
    queryKey: ["login", link],
    queryFn: () => get<Connection>(path),
    refetchInterval: 1000,
    refetchIntervalInBackground: true,
  });
  const isOver = data && !data.linkExpiresAt;
  const end = useEffectEvent(() => (data?.state === "connected" ? onLoggedIn() : onExpired()));
  useEffect(() => void (isOver && end()), [isOver]);
  return (
    <div className="stack">
      <p>
        <a className="button" href={link ?? ""} target="_blank" rel="noreferrer">
          Log in
        </a>{" "}
        or send this link to the account's owner. It works once, and ends <Time instant={expiresAt} />.
      </p>
      <input readOnly aria-label="The login link" value={link ?? ""} onFocus={(event) => event.target.select()} />
      <Notice>
        The service must know the redirect URI <code>{redirectUri}</code>
      </Notice>
      <Failure error={data?.reasons.find((reason) => reason.startsWith("the last login"))} />
      <p className="row muted" role="status">
        <Spinner /> Waiting for the login
      </p>
    </div>
  );
}
