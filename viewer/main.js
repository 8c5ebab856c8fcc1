// mk/program.mk joins the modules into one script, with this one last. So their top-level names must differ, and no
// other module may use an import while it loads, unless that is a function declaration.

import { element } from "./dom.js";
import { HistoryPanel } from "./history_panel.js";
import { Page } from "./page.js";
import { Profile } from "./profile.js";
import { Store } from "./state.js";

function start() {
  const embedded = document.getElementById("data");
  element("history").hidden = embedded !== null;
  const store = new Store();
  const page = new Page(store);
  if (embedded) page.show(new Profile(JSON.parse(embedded.textContent)));
  else new HistoryPanel(store, page);
}

start();
