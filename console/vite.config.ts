import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

export default defineConfig({
  // A gateway may put the console under any path.
  base: "./",
  plugins: [react()],
  build: { assetsInlineLimit: 0, reportCompressedSize: false, chunkSizeWarningLimit: 800 },
  server: { host: "127.0.0.1", proxy: { "/api": "http://127.0.0.1:4653" } },
});
