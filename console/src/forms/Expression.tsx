import type { Completion, CompletionSource } from "@codemirror/autocomplete";
import { StreamLanguage } from "@codemirror/language";
import { linter } from "@codemirror/lint";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Plus } from "lucide-react";
import { useContext, useMemo } from "react";
import type { ReactNode } from "react";
import { get, post } from "../api/client";
import type { Schemas } from "../api/types";
import { SampleContext } from "../package/columns";
import { useDraft } from "../package/draft";
import { Message } from "../ui/States";
import { Value } from "../ui/Values";
import { capitalised } from "../ui/format";
import { useSettled } from "../ui/settled";
import { CodeEditor } from "./CodeEditor";
import { Labelled } from "./Fields";
import type { FieldProps } from "./Fields";
import { Remove } from "./Lists";

const SHOWN_RESULTS = 3;

/** For colours alone. The server says what is valid. */
const LANGUAGE = StreamLanguage.define({
  token(stream) {
    if (stream.match(/^(?:"[^"]*"?|'[^']*'?)/)) return "string";
    if (stream.match(/^\d[\d.]*/)) return "number";
    if (stream.match(/^(?:\w+(?=\()|(?:true|false|null)\b)/)) return "keyword";
    if (!stream.match(/^(?:`[^`]*`|[\p{L}\p{N}_]+)/u)) stream.next();
    return null;
  },
});

interface Props extends FieldProps {
  /** It is evaluated over rows other than the sample's, so there is nothing to complete or to try it on. */
  foreign?: boolean;
  wide?: boolean;
  empty?: string;
  /** The expression that holds while none is written. */
  implied?: string;
}

export function Expression({ path, label, hint, placeholder, foreign, wide, empty, implied = "" }: Props): ReactNode {
  const [{ view, set }, sample] = [useDraft(), useContext(SampleContext)];
  const text = view.text(path) ?? "";
  const [expr, rows] = [useSettled(text || implied, 200), foreign ? [] : sample.rows.slice(0, SHOWN_RESULTS)];
  const evaluated = useQuery({
    queryKey: ["expression", expr, rows],
    queryFn: () => post<Schemas["Evaluation"]>("expressions/evaluate", { expr, rows }),
    enabled: expr !== "",
    placeholderData: keepPreviousData,
    staleTime: 60_000,
  });
  // Only a run knows the connection.
  const evaluation = text + implied === "" || /\bconnection\./.test(text) ? undefined : evaluated.data;
  const mistake = evaluation?.mistake;
  const completions = useCompletions(!foreign);
  const extensions = useMemo(() => {
    const underline = linter(
      ({ state: { doc } }) => {
        if (!mistake) return [];
        const [from = 0, to = 0] = [mistake.start, mistake.end].map((at) => Math.min(at, doc.length));
        return [{ from, to, severity: "error", message: mistake.message }];
      },
      { delay: 0 },
    );
    return [LANGUAGE, LANGUAGE.data.of({ autocomplete: completions }), underline];
  }, [completions, mistake]);

  return (
    <Labelled path={mistake ? undefined : path} label={label} hint={hint} wide={wide}>
      <CodeEditor
        size="line"
        label={label}
        value={text}
        placeholder={implied || placeholder}
        extensions={extensions}
        onChange={(value) => set(path, value || empty)}
      />
      {mistake ? (
        <small className="red" role="alert">
          <Message text={`${capitalised(mistake.message)}. ${capitalised(mistake.help ?? "")}`} />
        </small>
      ) : (
        !!evaluation?.results.length && (
          <small className="results">
            {evaluation.results.map(({ value, error }, row) => (
              <span key={row} className={error ? "red" : undefined}>
                <Value value={error ?? value} />
              </span>
            ))}
          </small>
        )
      )}
    </Labelled>
  );
}

/** One expression, or one for each part of a composite key. */
export function KeyExpression(props: Props): ReactNode {
  const { view, set } = useDraft();
  const { path, label } = props;
  const parts = view.list(path);
  const remove = (position: number): void => {
    const rest = parts.filter((_, other) => other !== position);
    set(path, rest.length > 1 ? rest : rest[0]);
  };
  return (
    <div className="list wide">
      {Array.isArray(view.get(path)) ? (
        parts.map((_, position) => (
          <div key={position} className="list-row">
            <Expression {...props} path={[...path, position]} label={`${label}, part ${position + 1}`} empty="" />
            <Remove what={`part ${position + 1}`} onClick={() => remove(position)} />
          </div>
        ))
      ) : (
        <Expression {...props} />
      )}
      {parts.length > 0 && (
        <button className="quiet" onClick={() => set(path, [...parts, ""])}>
          <Plus size={14} aria-hidden /> Add a part to the key
        </button>
      )}
    </div>
  );
}

function useCompletions(withColumns: boolean): CompletionSource {
  const { columns } = useContext(SampleContext);
  const { data: functions } = useQuery({
    queryKey: ["functions"],
    queryFn: () => get<Schemas["FunctionEntry"][]>("expressions/functions"),
    staleTime: Infinity,
  });
  return useMemo(() => {
    const options: Completion[] = [
      ...(withColumns ? columns : []).map(({ path, values }) => ({
        label: path,
        detail: (values[0] ?? "").slice(0, 30),
        boost: 1,
      })),
      ...(functions ?? []).map(({ signature, summary }) => {
        const [name = ""] = signature.split("(");
        return { label: name, detail: signature.slice(name.length), info: summary, apply: `${name}(` };
      }),
    ];
    return (context) => {
      const word = context.matchBefore(/[\p{L}_][\p{L}\p{N}_.]*/u);
      return word || context.explicit ? { from: word?.from ?? context.pos, options } : null;
    };
  }, [columns, functions, withColumns]);
}
