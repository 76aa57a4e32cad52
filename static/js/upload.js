// Follows an upload for as long as a worker has it. Then the page is left alone, to be typed in.

import { fetchPage, updateAll } from "./regions.js";

const EVERY_MS = 700;

async function follow() {
  if (!document.querySelector("[data-busy]")) return;
  const fresh = await fetchPage(location.href);
  if (fresh?.isShutOut) return;
  if (fresh?.ok) updateAll("#upload", fresh.page);
  setTimeout(follow, EVERY_MS);
}

setTimeout(follow, EVERY_MS / 2);
