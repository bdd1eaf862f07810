import { autocompletion, closeBrackets, completionStatus } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { HighlightStyle, bracketMatching, syntaxHighlighting } from "@codemirror/language";
import { Annotation, EditorState, StateEffect } from "@codemirror/state";
import type { Extension } from "@codemirror/state";
import { EditorView, keymap, placeholder as showPlaceholder } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { useEffectEvent, useImperativeHandle, useLayoutEffect, useRef } from "react";
import type { ReactNode, Ref } from "react";

export interface EditorHandle {
  /** Types `text` at the cursor. */
  insert: (text: string) => void;
}

interface Props {
  label: string;
  value: string;
  onChange: (value: string) => void;
  /** The same array from one rendering to the next. */
  extensions?: Extension;
  size?: "line" | "small" | "medium" | "large";
  placeholder?: string;
  ref?: Ref<EditorHandle>;
}

const COLOURS = HighlightStyle.define([
  { tag: [tags.keyword, tags.function(tags.variableName), tags.bool, tags.null], color: "var(--violet)" },
  { tag: [tags.string, tags.number], color: "var(--green)" },
  { tag: [tags.propertyName, tags.attributeName], color: "var(--accent)" },
  { tag: [tags.atom, tags.typeName], color: "var(--amber)" },
  { tag: tags.comment, color: "var(--muted)" },
]);

const fromOutside = Annotation.define<boolean>();

export function CodeEditor({ label, value, onChange, extensions, size = "small", placeholder, ref }: Props): ReactNode {
  const holder = useRef<HTMLDivElement>(null);
  const editor = useRef<EditorView>(null);
  const changed = useEffectEvent(onChange);

  useLayoutEffect(() => {
    const view = new EditorView({ parent: holder.current ?? undefined });
    editor.current = view;
    return () => view.destroy();
  }, []);

  useLayoutEffect(() => {
    const stayInLine = keymap.of([{ key: "Enter", run: (view) => completionStatus(view.state) !== "active" }]);
    const all = [
      size === "line" ? stayInLine : [],
      history(),
      autocompletion({ icons: false }),
      bracketMatching(),
      size === "line" ? [] : closeBrackets(),
      syntaxHighlighting(COLOURS),
      keymap.of([...defaultKeymap, ...historyKeymap]),
      showPlaceholder(placeholder ?? ""),
      EditorState.tabSize.of(2),
      EditorView.lineWrapping,
      EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
      EditorView.updateListener.of(({ docChanged, transactions, state }) => {
        if (docChanged && !transactions.some((it) => it.annotation(fromOutside))) changed(state.doc.toString());
      }),
      extensions ?? [],
    ];
    editor.current?.dispatch({ effects: StateEffect.reconfigure.of(all) });
  }, [extensions, label, placeholder, size]);

  // Before the next keystroke, which a value that comes late would undo.
  useLayoutEffect(() => {
    const view = editor.current;
    if (!view || view.state.doc.toString() === value.replaceAll("\r\n", "\n")) return;
    view.dispatch({
      changes: { from: 0, to: view.state.doc.length, insert: value },
      annotations: fromOutside.of(true),
    });
  }, [value]);

  useImperativeHandle(ref, () => ({
    insert(text) {
      editor.current?.dispatch(editor.current.state.replaceSelection(text));
      editor.current?.focus();
    },
  }));

  return <div ref={holder} className={`editor ${size}`} />;
}
