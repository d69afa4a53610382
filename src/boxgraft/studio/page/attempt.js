// A request that the user has asked for.

import { retract, toast } from "./dom.js";
import { sync } from "./server.js";

/** Run it after the edits that came before it. Its failure is shown until the same is tried again. */
export async function attempt(what, run) {
  retract(what);
  await sync();
  try {
    await run();
  } catch (error) {
    toast(`Could not ${what}: ${error.message}`, { topic: what, error: true });
  }
  await sync();
}
