// The console's entry point. Scripts only enhance the pages, which all work without them.

import { enhanceBulk } from "./bulk.js";
import { syncHeldDrafts } from "./drafts.js";
import { enhanceFrame } from "./frame.js";
import { enhanceInbox } from "./inbox.js";
import { keepLive } from "./live.js";
import { enhanceRequest } from "./request.js";
import { listenForKeys } from "./shortcuts.js";
import { enhanceFields } from "./vote.js";

syncHeldDrafts();
enhanceFields();
const page = enhanceInbox() ?? enhanceRequest() ?? enhanceBulk() ?? {};
listenForKeys({ ...enhanceFrame(), ...page.keys });
keepLive(page);
