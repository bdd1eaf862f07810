import { QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { Router } from "wouter";
import { useHashLocation } from "wouter/use-hash-location";
import { ApiError, send } from "./api/client";
import { takeTokenFromLink } from "./api/token";
import { App } from "./shell/App";
import "./styles/index.css";

const mayPass = (error: Error): boolean => error instanceof ApiError && [0, 429, 503].includes(error.status);

const queries = new QueryClient({
  defaultOptions: {
    // The server is usually on this machine, so it doesn't matter whether the browser thinks it is online.
    queries: {
      retry: (count, error) => count < 2 && mayPass(error),
      refetchOnWindowFocus: false,
      networkMode: "always",
    },
    mutations: { networkMode: "always" },
  },
});

const signIn = (): void => takeTokenFromLink((token) => send("GET", "packages", undefined, token));
signIn();
addEventListener("hashchange", signIn);

// By the second click of a double click, another row's button may be under the pointer.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !(event.target as Element).closest("button:not(.pager button)")) return;
    event.stopPropagation();
    event.preventDefault();
  },
  { capture: true },
);

createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <QueryClientProvider client={queries}>
      <Router hook={useHashLocation}>
        <App />
      </Router>
    </QueryClientProvider>
  </StrictMode>,
);
