import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import type { ReactNode } from "react";
import { ApiError, send } from "../api/client";
import { setToken } from "../api/token";
import logo from "../logo.svg";
import { Failure } from "../ui/States";

export function SignIn(): ReactNode {
  const [typed, setTyped] = useState("");
  const check = useMutation({
    mutationFn: (token: string) => send("GET", "packages", undefined, token),
    onSuccess: (_, token) => setToken(token),
  });
  const isRefused = check.error instanceof ApiError && check.error.status === 401;
  return (
    <main className="alone">
      <form
        className="card padded stack"
        onSubmit={(event) => {
          event.preventDefault();
          check.mutate(typed.trim());
        }}
      >
        <img src={logo} alt="" width={40} height={40} />
        <h1>Sign in to Inlet</h1>
        <p className="muted">
          <code>inlet serve</code> prints a link with a new token at each start. On AWS, the token is the secret that
          the stack's <code>ApiTokenSecret</code> output names.
        </p>
        <label className="field">
          <span>Token</span>
          <input type="password" required autoFocus value={typed} onChange={(event) => setTyped(event.target.value)} />
        </label>
        <Failure error={isRefused ? "That is not the token." : check.error} />
        <button className="primary" disabled={check.isPending}>
          Sign in
        </button>
      </form>
    </main>
  );
}
