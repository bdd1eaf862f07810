// A control for each key that a part of the package can have, made from the package's JSON Schema.

import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { get } from "../api/client";
import { isObject } from "../api/json";
import type { Path } from "../package/document";
import { useDraft } from "../package/draft";
import { inWords } from "../package/places";
import { Loaded } from "../ui/States";
import { capitalised } from "../ui/format";
import { Choice, Fields, Optional, Structure, Text } from "./Fields";

interface Schema {
  description?: string;
  type?: string | string[];
  enum?: string[];
  anyOf?: Schema[];
  items?: Schema;
  properties?: Record<string, Schema>;
  allOf?: { if: Schema & { required?: string[] }; then: Schema & { required?: string[] } }[];
}

const mapOf = (schema?: Schema): Schema | undefined =>
  [schema, ...(schema?.anyOf ?? [])].find((it) => it?.properties && !it.properties.secret);

export function AllSettings({ path, except = [] }: { path: Path; except?: string[] }): ReactNode {
  const query = useQuery({ queryKey: ["schema"], queryFn: () => get<Schema>("schema"), staleTime: Infinity });
  const within = (schema: Schema | undefined, step: Path[number]): Schema | undefined =>
    typeof step === "string" ? mapOf(schema)?.properties?.[step] : schema?.items;
  return (
    <Loaded query={query}>
      {(root) => (
        <Fields>
          <Keys path={path} schema={mapOf(path.reduce(within, root))} except={["key", ...except]} />
        </Fields>
      )}
    </Loaded>
  );
}

function Keys({ path, schema, except = [] }: { path: Path; schema?: Schema; except?: string[] }): ReactNode {
  const { view } = useDraft();
  const type = view.text([...path, "type"]) ?? "";
  const applies = (name: string): boolean => {
    const rule = schema?.allOf?.find((it) => [it.if, it.then].some(({ required }) => required?.[0] === name));
    return (
      !rule || view.has([...path, name]) || !!(rule.if.properties ?? rule.then.properties)?.type?.enum?.includes(type)
    );
  };
  const shown = Object.entries(schema?.properties ?? {}).filter(([name]) => !except.includes(name) && applies(name));
  const isPlain = ([, own]: [string, Schema]): number => Number(isScalar(own));
  return shown
    .toSorted((a, b) => isPlain(b) - isPlain(a))
    .map(([name, own]) => <Setting key={name} path={[...path, name]} name={name} schema={own} />);
}

const isScalar = (schema: Schema): boolean =>
  !mapOf(schema) &&
  !!(schema.enum ?? schema.anyOf ?? (schema.type && !["object", "array"].includes(String(schema.type))));

function Setting({ path, name, schema }: { path: Path; name: string; schema: Schema }): ReactNode {
  const data = useDraft().view.data(path);
  const props = { path, label: capitalised(inWords(name)), hint: schema.description };
  if (mapOf(schema)) {
    return (
      <Optional {...props}>
        <Keys path={path} schema={mapOf(schema)} />
      </Optional>
    );
  }
  if (schema.enum) return <Choice {...props} options={schema.enum} placeholder="Not set" />;
  if (schema.type === "boolean")
    return <Choice {...props} options={{ true: "Yes", false: "No" }} placeholder="Not set" />;
  const isOneLine = !Array.isArray(data) && !isObject(data) && !String(data).includes("\n");
  return isScalar(schema) && isOneLine ? <Text {...props} /> : <Structure {...props} />;
}
