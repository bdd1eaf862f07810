import { getNamedType, isInterfaceType, isLeafType, isObjectType, isRequiredArgument } from "graphql";
import type { GraphQLSchema, GraphQLType, SelectionSetNode } from "graphql";
import { ChevronRight } from "lucide-react";
import { useState } from "react";
import type { ReactNode } from "react";
import { Notice } from "../ui/States";
import { operationOf, parseQuery, selected, toggleField } from "./graphql";
import type { SchemaField } from "./graphql";

interface Props {
  schema: GraphQLSchema;
  query: string;
  operation?: string;
  onChange: (query: string) => void;
}

export function SchemaExplorer({ schema, query, operation, onChange }: Props): ReactNode {
  const document = parseQuery(query);
  return (
    <>
      {!document && <Notice>Fields can be ticked again once the query has no syntax error.</Notice>}
      <fieldset className="explorer" disabled={!document} aria-label="The schema's fields">
        <Branch
          type={schema.getQueryType()}
          path={[]}
          selection={document && operationOf(document, operation)?.selectionSet}
          onToggle={(path, argument) => document && onChange(toggleField(document, operation, path, argument))}
        />
      </fieldset>
    </>
  );
}

interface BranchProps {
  path: SchemaField[];
  selection?: SelectionSetNode;
  onToggle: (path: SchemaField[], argument?: string) => void;
}

function Branch({ type, ...props }: BranchProps & { type?: GraphQLType | null }): ReactNode {
  const named = getNamedType(type);
  if (!isObjectType(named) && !isInterfaceType(named))
    return <p className="muted">Select its members with fragments.</p>;
  return (
    <ul>
      {Object.values(named.getFields()).map((field) => (
        <FieldEntry key={field.name} field={field} {...props} />
      ))}
    </ul>
  );
}

function FieldEntry({ field, path, selection, onToggle }: BranchProps & { field: SchemaField }): ReactNode {
  const node = selected(selection, field.name);
  const [isOpen, setOpen] = useState(node !== undefined);
  const parameters = field.args.map(({ name, type }) => `${name}: ${String(type)}`).join(", ");
  const title = [field.description, parameters].filter(Boolean).join("\n");
  const type = <span className="type end">{String(field.type)}</span>;
  if (isLeafType(getNamedType(field.type))) {
    return (
      <li>
        <label title={title}>
          <input type="checkbox" checked={node !== undefined} onChange={() => onToggle([...path, field])} />{" "}
          {field.name} {type}
        </label>
      </li>
    );
  }
  return (
    <li>
      <button aria-expanded={isOpen} title={title} className={node && "chosen"} onClick={() => setOpen(!isOpen)}>
        <ChevronRight size={14} aria-hidden /> {field.name} {type}
      </button>
      {isOpen && (
        <ul>
          {node && (
            <li>
              <button className="quiet" onClick={() => onToggle([...path, field])}>
                Leave {field.name} out
              </button>
            </li>
          )}
          {field.args
            .filter((it) => !isRequiredArgument(it))
            .map(({ name, type }) => (
              <li key={name}>
                <label>
                  <input
                    type="checkbox"
                    checked={!!node?.arguments?.some((it) => it.name.value === name)}
                    onChange={() => onToggle([...path, field], name)}
                  />{" "}
                  <code>${name}</code> <span className="type end">{String(type)}</span>
                </label>
              </li>
            ))}
        </ul>
      )}
      {isOpen && (
        <Branch type={field.type} path={[...path, field]} selection={node?.selectionSet} onToggle={onToggle} />
      )}
    </li>
  );
}
