// Shows the sign-in form or the console, as the key comes and goes.

import { session } from "./api.js";
import { shell } from "./shell.js";
import { signInForm } from "./sign-in.js";
import { restoreTheme } from "./ui/theme.js";

const app = document.getElementById("app");
let current = new AbortController();

function show(problem) {
  current.abort();
  current = new AbortController();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  document.title = "longline";
  app.replaceChildren(session.key ? shell(current.signal) : signInForm(problem));
  app.querySelector("[autofocus]")?.focus();
}

restoreTheme();
session.onChange = show;
show();
