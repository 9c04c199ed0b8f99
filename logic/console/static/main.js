// Shows the sign-in form or the console, as the key comes and goes.

import { session } from "./api.js";
import { shell } from "./shell.js";
import { signInForm } from "./sign-in.js";
import { closeDialogs } from "./ui/dialogs.js";
import { restoreTheme } from "./ui/theme.js";

const app = document.getElementById("app");
let current = new AbortController();

function show(problem) {
  current.abort();
  current = new AbortController();
  closeDialogs();
  document.title = "longline";
  app.replaceChildren(session.key ? shell(current.signal) : signInForm(problem));
  (app.querySelector("[autofocus]") ?? app.querySelector("main")).focus({ preventScroll: true });
}

restoreTheme();
session.onChange = show;
show();
