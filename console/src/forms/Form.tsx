import { keepPreviousData, useQuery, useQueryClient } from "@tanstack/react-query";
import { Check } from "lucide-react";
import type { ReactNode } from "react";
import { ApiError, post } from "../api/client";
import type { Schemas } from "../api/types";
import { usePackage } from "../package/context";
import { DraftContext, useDraftOf, useSave, useSettled } from "../package/draft";
import { Dialog } from "../ui/Layout";
import { Failure, Mistakes, Notice } from "../ui/States";

/** Fields that are saved together, as one version. Their changes wait under `name` while other pages are shown. */
export function Form({ name, children }: { name: string; children: ReactNode }): ReactNode {
  const [draft, save, { outline }] = [useDraftOf(name), useSave(), usePackage()];
  const mistakes = useMistakes(draft.text);
  const isSaved = save.isSuccess && !draft.isChanged;
  return (
    <DraftContext value={draft}>
      <div className="stack form">
        {children}
        {(draft.isChanged || isSaved) && (
          <div className={isSaved ? "save-bar settled" : "save-bar"}>
            <Findings mistakes={mistakes} save={save} text={draft.text} />
            <div className="row">
              <span role="status" className="row">
                {isSaved && <Check size={15} aria-hidden />}
                {isSaved ? `Saved as version ${outline.newest.version}` : "Unsaved changes"}
              </span>
              {draft.isChanged && (
                <span className="row end">
                  <button onClick={() => (save.reset(), draft.discard())}>Discard</button>
                  <button
                    className="primary"
                    disabled={save.isPending}
                    onClick={() => save.mutate({ text: draft.text, onSaved: draft.discard })}
                  >
                    Save
                  </button>
                </span>
              )}
            </div>
          </div>
        )}
      </div>
    </DraftContext>
  );
}

interface DialogProps {
  title: string;
  onClose: () => void;
  onSaved?: () => void;
  children: ReactNode;
}

const DIALOG = "dialog";

/** A form in a dialog, whose changes end with it. */
export function FormDialog({ title, onClose, onSaved, children }: DialogProps): ReactNode {
  const [draft, save] = [useDraftOf(DIALOG), useSave()];
  const mistakes = useMistakes(draft.text);
  const close = (): void => (draft.discard(), onClose());
  const submit = (): void => save.mutate({ text: draft.text, onSaved: () => (close(), onSaved?.()) });
  const footer = (
    <button className="primary" disabled={!draft.isChanged || save.isPending} onClick={submit}>
      Save
    </button>
  );
  return (
    <DraftContext value={draft}>
      <Dialog title={title} onClose={close} footer={footer}>
        {children}
        <Findings mistakes={mistakes} save={save} text={draft.text} />
      </Dialog>
    </DraftContext>
  );
}

interface FindingsProps {
  mistakes: Schemas["Mistake"][];
  save: ReturnType<typeof useSave>;
  text: string;
}

export function Findings({ mistakes, save, text }: FindingsProps): ReactNode {
  if (mistakes.length === 0) {
    return save.variables?.text === text && <SaveFailure error={save.error} onReload={save.reset} />;
  }
  return (
    <Notice tone="red">
      <Mistakes mistakes={mistakes} />
    </Notice>
  );
}

export function SaveFailure({ error, onReload }: { error: Error | null; onReload: () => void }): ReactNode {
  const queries = useQueryClient();
  if (!(error instanceof ApiError && error.status === 409)) return <Failure error={error} />;
  return (
    <Notice tone="red">
      Someone has saved a newer version, so yours wasn't saved.{" "}
      <button className="link" onClick={() => void queries.invalidateQueries({ queryKey: ["package"] }).then(onReload)}>
        Load it, and keep my changes on top
      </button>
    </Notice>
  );
}

export function useMistakes(text: string): Schemas["Mistake"][] {
  const { api, outline } = usePackage();
  const { version: base, text: saved } = outline.newest;
  const settled = useSettled(text);
  const check = useQuery({
    queryKey: ["check", api, base, settled],
    queryFn: () =>
      settled === saved ? { mistakes: [] } : post<Schemas["Findings"]>(`${api}/check`, { base, text: settled }),
    placeholderData: keepPreviousData,
    gcTime: 10_000,
  });
  return text === saved ? [] : (check.data?.mistakes ?? []);
}
