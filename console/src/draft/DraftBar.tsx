import { Check } from "lucide-react";
import { Suspense, lazy, useState } from "react";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";
import type { Schemas } from "../api/types";
import { usePackage } from "../package/context";
import { useDraft } from "../package/draft";
import { pathOf, placeOf } from "../package/places";
import { Dialog } from "../ui/Layout";
import { Message, Notice } from "../ui/States";
import { capitalised } from "../ui/format";

const ReviewDialog = lazy(() => import("./ReviewDialog"));

const SHOWN_MISTAKES = 4;

/** On every page, for as long as there is a draft. */
export function DraftBar(): ReactNode {
  const [{ edit, findings, discard }, [location]] = [useDraft(), useLocation()];
  const [dialog, setDialog] = useState<"review" | "discard">();
  const [saved, setSaved] = useState<{ version: number; location: string }>();
  const close = (): void => setDialog(undefined);
  if (saved && (edit || saved.location !== location)) setSaved(undefined);
  if (!edit) {
    return (
      saved && (
        <div className="save-bar settled">
          <span role="status" className="row">
            <Check size={15} aria-hidden /> Saved as version {saved.version}
          </span>
        </div>
      )
    );
  }
  return (
    <section className="save-bar" aria-label="Draft">
      <PlacedMistakes mistakes={findings?.mistakes ?? []} />
      <div className="row">
        <span role="status">Unsaved changes</span>
        <span className="muted">Runs don't use them until you save.</span>
        <span className="row end">
          <button onClick={() => setDialog("discard")}>Discard</button>
          <button className="primary" onClick={() => setDialog("review")}>
            Review and save
          </button>
        </span>
      </div>
      {dialog === "review" && (
        <Suspense>
          <ReviewDialog onClose={close} onSaved={(version) => (close(), setSaved({ version, location }))} />
        </Suspense>
      )}
      {dialog === "discard" && (
        <Dialog
          title="Discard all unsaved changes?"
          onClose={close}
          footer={
            <button className="danger" onClick={() => (close(), discard())}>
              Discard them
            </button>
          }
        >
          <p>This covers the changes on every page of the package.</p>
        </Dialog>
      )}
    </section>
  );
}

export function PlacedMistakes({
  mistakes,
  onFollow,
}: {
  mistakes: Schemas["Mistake"][];
  onFollow?: () => void;
}): ReactNode {
  const [{ view }, { outline }] = [useDraft(), usePackage()];
  if (mistakes.length === 0) return null;
  return (
    <Notice tone="red">
      <ul className="mistakes">
        {mistakes.slice(0, SHOWN_MISTAKES).map((mistake, position) => {
          const { name, href } = placeOf(view, outline, pathOf(mistake));
          return (
            <li key={position}>
              <Link href={href} onClick={onFollow}>
                {capitalised(name)}
              </Link>
              : <Message text={`${mistake.message}.`} />
              {pathOf(mistake) === mistake.path && <Message text={` ${mistake.help ?? ""}`} />}
            </li>
          );
        })}
        {mistakes.length > SHOWN_MISTAKES && <li>And {mistakes.length - SHOWN_MISTAKES} more.</li>}
      </ul>
    </Notice>
  );
}
