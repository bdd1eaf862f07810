import { useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { useState } from "react";
import type { ReactNode } from "react";
import { get, post } from "../api/client";
import { isObject } from "../api/json";
import type { Outline, Schemas } from "../api/types";
import { Input, Select } from "../forms/Inputs";
import { useBound } from "../forms/bound";
import { connectorPath, freeKey, usePackage } from "../package/context";
import { useDraft } from "../package/draft";
import { UPLOADS } from "../package/settings";
import { Switch } from "../ui/Layout";
import { Failure, Loaded } from "../ui/States";
import { capitalised } from "../ui/format";
import { FILE_ENDINGS, upload } from "./Upload";

/** A connector that is saved, and where to look for its streams. */
export interface AddedConnector {
  key: string;
  path?: string;
  catalog?: string;
  advice?: string;
  /** The text of an OpenAPI description. */
  description?: string;
  /** Of the file that was to be uploaded. */
  refusal?: Error;
}

interface Planned extends Partial<AddedConnector> {
  connector: object;
  inputs: Record<string, string>;
  manifests?: Record<string, string>;
}

type Value = (name: string) => string;

const KINDS = {
  catalog: "From the catalog",
  url: "An API's address",
  definition: "A manifest or a description",
  database: "A database",
  file: "A file",
};

function nameOf(file: File | undefined, fallback: string): string | undefined {
  const stem = file?.name.split(".")[0];
  return stem === undefined || (/[a-z]/i.test(stem) && !/^(manifest|openapi|swagger)$/i.test(stem)) ? stem : fallback;
}

const input = (name: string): object => ({ connection: name });
const CLIENT = { clientId: "text", clientSecret: "secret" };
const oauth = (value: Value): object => ({
  type: "oauth2",
  tokenUrl: value("tokenUrl"),
  clientId: input("clientId"),
  clientSecret: input("clientSecret"),
  scopes: value("scopes") || undefined,
});

/** Each way to log in, with the inputs that it needs. */
const LOGINS: Record<
  string,
  [name: string, inputs: Record<string, string>, auth: (value: Value) => object | undefined]
> = {
  none: ["No login", {}, () => undefined],
  bearer: ["A bearer token", { token: "secret" }, () => ({ type: "bearer", token: input("token") })],
  header: [
    "An API key in a header",
    { apiKey: "secret" },
    (value) => ({ type: "apiKey", header: value("carrier"), value: input("apiKey") }),
  ],
  param: [
    "An API key in a parameter",
    { apiKey: "secret" },
    (value) => ({ type: "apiKey", param: value("carrier"), value: input("apiKey") }),
  ],
  basic: [
    "User and password",
    { user: "text", password: "secret" },
    () => ({ type: "basic", username: input("user"), password: input("password") }),
  ],
  client: ["OAuth with client credentials", CLIENT, oauth],
  login: [
    "OAuth with a login in the browser",
    CLIENT,
    (value) => ({ ...oauth(value), authorizeUrl: value("authorizeUrl") }),
  ],
};

export function NewConnector({ onAdded }: { onAdded: (added: AddedConnector) => void }): ReactNode {
  const [{ root, outline }, draft, queries] = [usePackage(), useDraft(), useQueryClient()];
  const [[kind, setKind], [file, setFile], [hasConnections, setConnections]] = [
    useState("catalog"),
    useState<File>(),
    useState(false),
  ];
  const [value, bind] = useBound({ login: "none" });
  const catalog = useQuery({
    queryKey: ["catalog"],
    queryFn: () => get<Schemas["CatalogEntry"][]>("catalog"),
    staleTime: Infinity,
  });
  const builtIn = catalog.data?.find(({ key }) => key === value("builtIn"));
  const address = URL.parse(value("url"));
  const suggested =
    {
      catalog: builtIn?.key,
      url: address?.hostname.match(/([a-z][\w-]*)\.[a-z]+$/)?.[1] ?? "api",
      database: "database",
      definition: nameOf(file, "api"),
      file: nameOf(file, "file"),
    }[kind] ?? "";

  const plan = async (key: string): Promise<Planned> => {
    if (kind === "definition") {
      const text = (await file?.text()) ?? "";
      const found = await post<Schemas["NewConnector"]>("definitions", { key, text, address: value("server") });
      const connector = isObject(found.connector) ? found.connector : {};
      return typeof connector.manifest === "string"
        ? { connector, inputs: found.inputs, manifests: { [connector.manifest]: text } }
        : { connector, inputs: found.inputs, description: text };
    }
    if (kind === "file") return { connector: { api: "files", baseUrl: UPLOADS }, inputs: {} };
    if (kind === "database") {
      return {
        connector: { api: "sql", baseUrl: input("url") },
        inputs: { url: "secret" },
        advice: "Such as postgres://USER:PASSWORD@HOST/DATABASE, or mysql://…. It is stored encrypted.",
      };
    }
    if (kind === "catalog") {
      const settings = Object.fromEntries(builtIn?.settings.map((name) => [name, value(name)]) ?? []);
      const { connector, inputs } = await post<Schemas["NewConnector"]>(`catalog/${builtIn?.key}`, { settings });
      return {
        connector: isObject(connector) ? connector : {},
        inputs,
        catalog: builtIn?.key,
        advice: builtIn?.advice,
      };
    }
    if (!address || address.username || address.password)
      throw new Error("Give an address such as https://erp.example.com/api/orders, without a user or a password.");
    const [, inputs = {}, auth] = LOGINS[value("login")] ?? [];
    return {
      connector: { baseUrl: address.origin, auth: auth?.(value) },
      inputs,
      path: address.pathname + address.search,
    };
  };
  const add = useMutation({
    async mutationFn() {
      const { newest, connectors } = await get<Outline>(root);
      const key = freeKey(
        value("name") || suggested,
        [...connectors, ...outline.importers].map((it) => it.key),
      );
      const { connector, inputs, manifests, ...added } = await plan(key);
      const accounts =
        hasConnections && kind !== "file"
          ? { connections: { inputs } }
          : Object.keys(inputs).length > 0 && { connection: { inputs } };
      // Credentials belong to a saved connector. Without mappings, it imports nothing.
      const operations = [{ path: [...connectorPath(key)], value: { key, ...accounts, ...connector } }];
      await post(`${root}/versions`, { base: newest.version, operations, manifests });
      if (draft.edit) draft.apply(operations);
      // The next step shows why a file is refused, and takes another.
      const uploading = kind === "file" && file ? upload(root, key, file) : Promise.resolve();
      const refusal = await uploading.then(
        () => undefined,
        (error: Error) => error,
      );
      await queries.invalidateQueries({ queryKey: ["package"] });
      onAdded({ ...added, key, refusal });
    },
  });

  const isOAuth = ["client", "login"].includes(value("login"));
  return (
    <form className="card" onSubmit={(event) => (event.preventDefault(), add.mutate())}>
      <div className="toolbar" role="radiogroup" aria-label="Kind of system">
        {Object.entries(KINDS).map(([key, name]) => (
          <label key={key} className="check">
            <input
              type="radio"
              name="kind"
              checked={kind === key}
              onChange={() => (setKind(key), setFile(undefined))}
            />{" "}
            {name}
          </label>
        ))}
      </div>
      <div className="padded stack">
        {kind === "catalog" && (
          <Loaded query={catalog}>
            {(entries) => (
              <div className="catalog" role="radiogroup" aria-label="Built-in connectors">
                {entries.map(({ key, summary }) => (
                  <label key={key} className="check">
                    <input
                      type="radio"
                      name="builtIn"
                      required
                      onChange={() => bind("builtIn").onChange(key)}
                      checked={key === builtIn?.key}
                    />
                    <span>
                      <strong>{summary.split(":")[0]}</strong>{" "}
                      <small>{capitalised(summary.replace(/^[^:]*: */, ""))}</small>
                    </span>
                  </label>
                ))}
              </div>
            )}
          </Loaded>
        )}
        {kind === "catalog" && builtIn && <p className="muted">{builtIn.advice}</p>}
        {kind === "catalog" &&
          builtIn?.settings.map((name) => <Input key={name} label={name} required {...bind(name)} />)}
        {kind === "url" && (
          <>
            <Input
              label="Address"
              type="url"
              required
              placeholder="https://erp.example.com/api/orders"
              hint="Of a list, an OData service or a GraphQL endpoint."
              {...bind("url")}
            />
            <Select
              label="Login"
              options={Object.entries(LOGINS).map(([key, [name]]) => [key, name])}
              {...bind("login")}
            />
            {["header", "param"].includes(value("login")) && (
              <Input
                label={`Name of the ${value("login") === "header" ? "header" : "parameter"}`}
                required
                {...bind("carrier")}
              />
            )}
            {value("login") === "login" && (
              <Input label="Address of the login page" type="url" required {...bind("authorizeUrl")} />
            )}
            {isOAuth && <Input label="Address for tokens" type="url" required {...bind("tokenUrl")} />}
            {isOAuth && <Input label="Scopes" {...bind("scopes")} />}
          </>
        )}
        {kind === "definition" && (
          <>
            <label className="field">
              <span>An Airbyte manifest, or an OpenAPI or Swagger description</span>
              <input
                type="file"
                required
                accept=".yaml,.yml,.json"
                onChange={(event) => setFile(event.target.files?.[0])}
              />
            </label>
            <Input
              label="Address of the API"
              type="url"
              hint="Only for a description that names none, or another."
              {...bind("server")}
            />
          </>
        )}
        {kind === "database" && (
          <p className="muted">PostgreSQL or MySQL. The next step asks for its address. Inlet only reads from it.</p>
        )}
        {kind === "file" && (
          <label className="field">
            <span>A workbook, or a CSV, JSON or XML file</span>
            <input type="file" required accept={FILE_ENDINGS} onChange={(event) => setFile(event.target.files?.[0])} />
          </label>
        )}
        <Input label="Name" placeholder={suggested} {...bind("name")} />
        {kind !== "file" && (
          <Switch
            label="Each of my customers connects an account of their own"
            isOn={hasConnections}
            onChange={setConnections}
          />
        )}
        <Failure error={add.error} />
        <div>
          <button className="primary" disabled={add.isPending}>
            Continue
          </button>
        </div>
      </div>
    </form>
  );
}
