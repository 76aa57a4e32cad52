// Everything here is an extra: each page reads and decides without it.

import { enhanceBulk, pickingKeys } from "./bulk.js";
import { enhanceFields } from "./fields.js";
import { enhanceFrame } from "./frame.js";
import { enhanceInbox } from "./inbox.js";
import { listenForKeys } from "./keys.js";
import { keepLive } from "./live.js";
import { enhanceRequest } from "./request.js";
import { tendUnsaved } from "./unsaved.js";

tendUnsaved();
enhanceFields();
const page = enhanceInbox() ?? enhanceRequest() ?? enhanceBulk() ?? {};
listenForKeys({ ...enhanceFrame(), ...pickingKeys(), ...page.keys });
keepLive(page);
