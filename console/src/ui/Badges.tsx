import { LoaderCircle } from "lucide-react";
import type { ReactNode } from "react";
import { isActive } from "../api/queries";
import type { Run, Schemas } from "../api/types";
import { capitalised } from "./format";

type Tone = "green" | "amber" | "red" | "info" | "plain";

export function Badge({ tone = "plain", children }: { tone?: Tone; children: ReactNode }): ReactNode {
  return <span className={`badge ${tone}`}>{children}</span>;
}

export function Spinner(): ReactNode {
  return <LoaderCircle className="spin" size={13} aria-hidden />;
}

const RUN_TONES = {
  waiting: "info",
  running: "info",
  succeeded: "green",
  partial: "amber",
  failed: "red",
  stopped: "plain",
} as const;

export function RunBadge({ run }: { run: Run }): ReactNode {
  if (run.undoneBy) return <Badge>Undone</Badge>;
  return (
    <Badge tone={RUN_TONES[run.status]}>
      {isActive(run) && <Spinner />}
      {capitalised(run.status)}
    </Badge>
  );
}

export const HEALTH = { green: "Healthy", amber: "Needs attention", red: "Failing" };

export function HealthDot({ light }: { light: Schemas["Light"] }): ReactNode {
  return <span className={`dot ${light}`} role="img" aria-label={HEALTH[light]} title={HEALTH[light]} />;
}

const OUTCOME_TONES: Record<string, Tone> = { create: "green", update: "info", delete: "red", reject: "red" };

/** For `create` and `created` alike. */
export function OutcomeBadge({ outcome }: { outcome: string }): ReactNode {
  return <Badge tone={OUTCOME_TONES[outcome.replace(/d$/, "")]}>{capitalised(outcome)}</Badge>;
}
