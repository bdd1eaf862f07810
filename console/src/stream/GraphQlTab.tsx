import { useMutation, useQuery } from "@tanstack/react-query";
import { graphql } from "cm6-graphql";
import { buildClientSchema, getIntrospectionQuery } from "graphql";
import type { GraphQLSchema, IntrospectionQuery } from "graphql";
import { Play } from "lucide-react";
import { useEffect, useMemo } from "react";
import type { ReactNode } from "react";
import { post } from "../api/client";
import { prettyAnswer } from "../api/json";
import type { Schemas } from "../api/types";
import { CodeEditor } from "../forms/CodeEditor";
import { Choice, Fields, Labelled, Structure, Text } from "../forms/Fields";
import type { TabProps } from "../mapping/MappingPage";
import { actionPath, usePackage } from "../package/context";
import { useDraft } from "../package/draft";
import { Badge } from "../ui/Badges";
import { Card } from "../ui/Layout";
import { Failure, Loaded, Loading } from "../ui/States";
import { Code } from "../ui/Values";
import { SchemaExplorer } from "./SchemaExplorer";
import { errorsIn, listPaths, literalVariables, operationsIn } from "./graphql";

type Answer = Schemas["RawAnswer"];

export default function GraphQlTab({ mapping }: TabProps): ReactNode {
  const [{ api }, { view, set, edit }, action] = [usePackage(), useDraft(), actionPath(mapping)];
  const query = view.text([...action, "query"]) ?? "";
  const ask = (graphql: object): Promise<Answer> => post(`${api}/mappings/${mapping.key}/answer`, { graphql, edit });
  const schema = useQuery({
    queryKey: ["graphql schema", api, mapping.connector, mapping.action],
    queryFn: async () => readSchema(await ask({ query: getIntrospectionQuery() })),
    staleTime: Infinity,
  });
  const run = useMutation({
    mutationFn: () =>
      ask({
        query,
        operation: view.text([...action, "operation"]),
        variables: literalVariables(view.yaml([...action, "variables"])),
      }),
  });
  const extensions = useMemo(() => graphql(schema.data), [schema.data]);
  const { reset } = run;
  useEffect(() => reset(), [query, reset]);
  const errors = errorsIn(run.data?.body);
  const setQuery = (text: string): void => void set([...action, "query"], text || undefined);

  return (
    <>
      <div className="workbench">
        <Card
          title="GraphQL"
          actions={
            <button className="primary" disabled={run.isPending} onClick={() => run.mutate()}>
              <Play size={13} aria-hidden /> Run query
            </button>
          }
        >
          <Failure error={run.error ?? errors.join(" ")} />
          <Fields>
            <Labelled wide path={[...action, "query"]} label="Query" hint="Ctrl+Space completes fields and arguments.">
              <CodeEditor size="medium" label="Query" value={query} onChange={setQuery} extensions={extensions} />
            </Labelled>
            <Choice
              path={[...action, "operation"]}
              label="Operation"
              placeholder="The only one"
              options={operationsIn(query)}
            />
            <Text path={[...action, "records"]} label="Path to the rows" suggestions={listPaths(run.data?.body)} />
            <Structure
              path={[...action, "variables"]}
              label="Variables"
              placeholder='{ "status": "OPEN" }'
              hint="JSON or YAML. Paging fills its own variables."
            />
          </Fields>
        </Card>
        <Card title="Schema" description="Tick fields to build the query.">
          <Loaded query={schema}>
            {(loaded) => (
              <SchemaExplorer
                schema={loaded}
                query={query}
                operation={view.text([...action, "operation"])}
                onChange={setQuery}
              />
            )}
          </Loaded>
        </Card>
      </div>
      {!run.isIdle && (
        <Card
          title="Answer"
          actions={
            run.data && (
              <Badge tone={run.data.status < 300 && errors.length === 0 ? "green" : "red"}>
                Status {run.data.status}
                {errors.length > 0 && ", with errors"}
              </Badge>
            )
          }
        >
          {run.isPending && <Loading />}
          {run.data && <Code label="The answer's body" text={prettyAnswer(run.data.body)} />}
        </Card>
      )}
    </>
  );
}

function readSchema({ status, body }: Answer): GraphQLSchema {
  try {
    return buildClientSchema((JSON.parse(body) as { data: IntrospectionQuery }).data);
  } catch {
    throw new Error(
      `The source doesn't tell its schema, so nothing is completed. It answered ${status}: ${body.slice(0, 200)}`,
    );
  }
}
