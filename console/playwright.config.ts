import { defineConfig } from "@playwright/test";

// `cargo test` starts these, and names the program and the browser. See docs/console.md for doing so by hand.
export default defineConfig({
  fullyParallel: true,
  workers: 2,
  forbidOnly: true,
  reporter: "list",
  timeout: 180_000,
  expect: { timeout: 45_000 },
  use: {
    viewport: { width: 1360, height: 900 },
    actionTimeout: 45_000,
    launchOptions: { executablePath: process.env.INLET_CHROMIUM, args: ["--disable-quic", "--no-proxy-server"] },
  },
  projects: [
    { name: "local", testIgnore: ["deployed.spec.ts", "login.spec.ts"], outputDir: "test-results/local" },
    { name: "deployed", testMatch: "deployed.spec.ts", outputDir: "test-results/deployed" },
    { name: "login", testMatch: "login.spec.ts", grepInvert: /a single account/, outputDir: "test-results/login" },
    {
      name: "single-login",
      testMatch: "login.spec.ts",
      grep: /a single account/,
      outputDir: "test-results/single-login",
    },
  ],
});
